#include "evaluation/report.hpp"

#include <cmath>

#include "runtime/float_mode.hpp"
#include "runtime/interrupts.hpp"
#include "runtime/threads.hpp"

namespace fusedloss {
namespace {

// Whether products of four such numbers stay in the range of float64.
template <class... Number> bool are_moderate(Number... x) {
  return ((x == 0 || (std::abs(x) > 0x1p-200 && std::abs(x) < 0x1p200)) && ...);
}

// Two sets of rows, with their sums of squared weights in units of their squared total weight.
template <class N> struct Mixture {
  N weight[2], squares[2];

  Mixture(const Statistics& a, std::int64_t i, const Statistics& b, std::int64_t j)
      : weight{a.weight[i], b.weight[j]} {
    const N whole = weight[0] + weight[1];
    const N first = a.concentration[i] * (weight[0] / whole),
            second = b.concentration[j] * (weight[1] / whole);
    squares[0] = first * first, squares[1] = second * second;
  }

  double concentration() const {
    using std::sqrt;
    return double(sqrt(squares[0] + squares[1]));
  }

  void add_measure(const Statistics& a, std::int64_t i, const Statistics& b, std::int64_t j,
                   OfMean function) const {
    using std::sqrt;
    const auto read = [&](double x) { return mean_of_cost(function, N(x)); };
    const auto stored = [&](N x) { return double(cost_of_mean(function, x)); };
    const N own = read(a.deviation[i]), other = read(b.deviation[j]);
    N centre = read(a.centre[i]), spread = squares[0] * own * own + squares[1] * other * other;
    recentre<true, false>(centre, spread, read(b.centre[j]), arrival<true>(squares[0], squares[1]));
    const double total = a.total[i] += b.total[j];
    // Where it can be had, the mean comes from the totals, so that it does not drift.
    const bool is_normal = std::isfinite(total) && std::abs(total) > 0x1p-900;
    const N sum = is_normal ? total : read(a.mean[i]) * weight[0] + read(b.mean[j]) * weight[1];
    a.mean[i] = stored(sum / (weight[0] + weight[1]));
    a.centre[i] = stored(centre);
    a.deviation[i] = stored(sqrt(spread / (squares[0] + squares[1])));
  }
};

void add_group(const Report& sum, std::int64_t place, const Report& more, std::int64_t group,
               std::int64_t cohort, const std::vector<OfMean>& functions) {
  const Statistics &a = sum.of, &b = more.of;
  const std::int64_t i = cohort * sum.groups + place, j = cohort * more.groups + group;
  if (b.count[j] == 0) return;
  const auto for_each_measure = [&](const auto& visit) {
    for (std::int64_t m = cohort; m < sum.measures; m += sum.cohorts)
      visit(m * sum.groups + place, m * more.groups + group, m);
  };
  if (a.count[i] == 0) {
    a.concentration[i] = b.concentration[j];
    for_each_measure([&](std::int64_t to, std::int64_t from, std::int64_t) {
      for (const auto field :
           {&Statistics::total, &Statistics::mean, &Statistics::centre, &Statistics::deviation})
        (a.*field)[to] = (b.*field)[from];
    });
  } else {
    const bool has_moderate_weights =
        are_moderate(a.weight[i], b.weight[j], a.weight[i] / b.weight[j]);
    const Mixture<double> mixture(a, i, b, j);
    for_each_measure([&](std::int64_t to, std::int64_t from, std::int64_t m) {
      const OfMean function = functions[m % functions.size()];
      if (has_moderate_weights && are_moderate(a.mean[to], a.centre[to], a.deviation[to],
                                               b.mean[from], b.centre[from], b.deviation[from]))
        return mixture.add_measure(a, to, b, from, function);
      Mixture<Unbounded>(a, i, b, j).add_measure(a, to, b, from, function);
    });
    a.concentration[i] = has_moderate_weights ? mixture.concentration()
                                              : Mixture<Unbounded>(a, i, b, j).concentration();
  }
  a.count[i] += b.count[j];
  a.weight[i] += b.weight[j];
}

double length(double a, double b) {
  return b == 0 ? a : are_moderate(a, b) ? std::sqrt(a * a + b * b) : std::hypot(a, b);
}

// The standard deviation of a measure's losses about their mean, or the delta method's stand-in.
double scatter(const Statistics& of, std::int64_t at, OfMean function) {
  const double cost = of.mean[at];
  if (function == OfMean::kItself) return length(of.deviation[at], of.centre[at] - cost);
  if (cost == 0) return 0;
  const auto over_mean = [&](double stored) { return mean_of_cost(function, stored / cost); };
  return length(over_mean(of.deviation[at]), over_mean(of.centre[at]) - 1) * cost *
         elasticity(function);
}

}  // namespace

void standard_errors(const Report& report, const std::vector<OfMean>& functions, double* to) {
  const Statistics& of = report.of;
  const auto of_groups = [&](std::int64_t first, std::int64_t last) {
    const FloatMode mode;
    for (std::int64_t m = 0; m < report.measures; ++m) {
      const OfMean function = functions[m % functions.size()];
      const std::int64_t measure = m * report.groups, cohort = m % report.cohorts * report.groups;
      for (std::int64_t g = first; g < last; ++g) {
        note_step(g);
        const double count = double(of.count[cohort + g]);
        const double factor = std::sqrt(count / (count - 1)) * of.concentration[cohort + g];
        const bool exists = count > 1 && std::isfinite(of.mean[measure + g]);
        to[measure + g] = exists ? scatter(of, measure + g, function) * factor : NAN;
      }
    }
  };
  run_ranges(report.groups, threads_for(30.0 * report.groups * report.measures), of_groups);
}

void add_report(const Report& sum, const Report& more, const std::int64_t* place,
                const std::vector<OfMean>& functions) {
  run_ranges(more.groups, threads_for(100.0 * more.groups * more.measures),
             [&](std::int64_t first, std::int64_t last) {
               const FloatMode mode;
               for (std::int64_t g = first; g < last; ++g) {
                 note_work(more.measures);
                 sum.of.omitted[place[g]] += more.of.omitted[g];
                 for (std::int64_t cohort = 0; cohort < sum.cohorts; ++cohort)
                   add_group(sum, place[g], more, g, cohort, functions);
               }
             });
}

}  // namespace fusedloss
