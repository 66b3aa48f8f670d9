#include "criteria/impurity.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

#include "runtime/float_mode.hpp"
#include "simd/pair.hpp"
#include "simd/polynomial.hpp"

namespace fusedloss {
namespace {

template <class Term> double sum_over(std::int64_t first, std::int64_t last, const Term& term) {
  Pair<double> sum{0, 0};
  for (std::int64_t i = first; i < last; ++i) accumulate(sum, term(i));
  return sum.rounded();
}

// A ratio beyond the range of float64 belongs to a weight so small that any finite number will do.
double log2_of_ratio(double a, double b) {
  constexpr double tiny = std::numeric_limits<double>::min();
  return std::log2(std::clamp(a / std::max(b, tiny), tiny, 1 / tiny));
}

Pair<double> less(Pair<double> sum, const Pair<double>& part) {
  accumulate(sum, -part.high);
  accumulate(sum, -part.low);
  return sum;
}

// log2(cell total / (part label)), of weights. Near 0 it comes from the weights outside the cell,
// whose digits a heavy cell would hide.
double association(double cell, const Pair<double>& part, const Pair<double>& label,
                   const Pair<double>& total) {
  const double in_part = cell / part.rounded(), in_all = label.rounded() / total.rounded();
  if (!(std::abs(in_part - in_all) < in_all / 2)) return log2_of_ratio(in_part, in_all);
  const Pair<double> other_labels = less(part, {cell, 0}), other_parts = less(label, {cell, 0});
  const double neither = less(less(total, label), other_labels).rounded();
  const double excess =
      in_part * neither - other_labels.rounded() / part.rounded() * other_parts.rounded();
  return std::log1p(excess / label.rounded()) / kLn2;
}

// Calls `visit(first, last, weight)` with the cells of each part.
template <class Visit> void for_each_part(const Cells& cells, const Visit& visit) {
  for (std::int64_t first = 0, last = 0; first < cells.count; first = last) {
    while (last < cells.count && cells.part[last] == cells.part[first]) ++last;
    visit(first, last, sum_over(first, last, [&](std::int64_t i) { return cells.mass[i]; }));
  }
}

// Times the part's weight. The rest of the part is summed on its own for the heaviest class, where
// subtracting would cancel.
double of_part(const double* mass, std::int64_t count, double weight, std::string_view criterion) {
  const std::int64_t top = std::max_element(mass, mass + count) - mass;
  const double others = sum_over(0, count, [&](std::int64_t i) { return i == top ? 0 : mass[i]; });
  if (criterion == "misclassification") return others;
  const bool is_gini = criterion == "gini";
  return sum_over(0, count, [&](std::int64_t i) {
    const double rest = i == top ? others : weight - mass[i];
    if (is_gini) return mass[i] * (rest / weight);
    return mass[i] *
           (i == top ? std::log1p(rest / mass[i]) / kLn2 : log2_of_ratio(weight, mass[i]));
  });
}

}  // namespace

Impurity impurity_of(const Cells& cells, std::string_view criterion) {
  const FloatMode mode;
  Pair<double> sum{0, 0}, total{0, 0};
  std::int64_t parts = 0;
  for_each_part(cells, [&](std::int64_t first, std::int64_t last, double weight) {
    accumulate(sum, of_part(cells.mass + first, last - first, weight, criterion));
    accumulate(total, weight);
    ++parts;
  });
  return {sum.rounded(), total.rounded(), parts};
}

Gain gain_of(const Cells& cells, std::int64_t classes) {
  const FloatMode mode;
  std::vector<Pair<double>> of_class(classes);
  std::vector<double> of_parts;
  Pair<double> total{0, 0}, sum{0, 0};
  for (std::int64_t i = 0; i < cells.count; ++i) {
    accumulate(of_class[cells.label[i]], cells.mass[i]);
    accumulate(total, cells.mass[i]);
  }
  for_each_part(cells, [&](std::int64_t first, std::int64_t last, double weight) {
    of_parts.push_back(weight);
    Pair<double> part{0, 0};
    for (std::int64_t i = first; i < last; ++i) accumulate(part, cells.mass[i]);
    for (std::int64_t i = first; i < last; ++i)
      accumulate(sum,
                 cells.mass[i] * association(cells.mass[i], part, of_class[cells.label[i]], total));
  });
  const double own = of_part(of_parts.data(), of_parts.size(), total.rounded(), "entropy");
  return {std::clamp(sum.rounded(), 0.0, own) / total.rounded(), own / total.rounded()};
}

}  // namespace fusedloss
