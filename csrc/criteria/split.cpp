#include "criteria/split.hpp"

#include <cmath>
#include <stdexcept>

#include "arrays/operand.hpp"
#include "criteria/sort.hpp"
#include "runtime/buffer.hpp"
#include "runtime/float_mode.hpp"
#include "runtime/threads.hpp"
#include "simd/pair.hpp"

namespace fusedloss {
namespace {

// Gains that differ by less than this share of the node's impurity are ties.
constexpr double kTie = 1e-12;

// x log2 x, from a table where every weight is a count.
class Information {
 public:
  explicit Information(std::int64_t counts) : table_(counts) {
    for (std::int64_t i = 1; i < counts; note_step(++i)) table_[i] = i * std::log2(double(i));
  }
  double operator()(double x) const {
    return table_.empty() ? x * std::log2(x) : table_[std::int64_t(x)];
  }

 private:
  std::vector<double> table_;
};

// One side of a split. Rows are only ever added, so nothing cancels. Its weight times its impurity
// is a sum over its rows, which no split changes, less its `purity`.
struct Side {
  Side(const SplitJob& given, const Information& table)
      : job(given), information(table), counts(job.classes) {}

  const SplitJob& job;
  const Information& information;
  std::vector<double> counts;
  double weight = 0;
  Pair<double> sum{0, 0};
};

struct SquaredError : Side {
  using Side::Side;
  void add(std::uint32_t row, double w) { accumulate(sum, w * job.targets[row]); }
  double purity() const { return sum.rounded() * sum.rounded() / weight; }
  double of_pure_row(std::uint32_t row) const { return job.targets[row] * job.targets[row]; }
};

struct Gini : Side {
  using Side::Side;
  void add(std::uint32_t row, double w) {
    double& count = counts[job.ranks[row]];
    accumulate(sum, w * (2 * count + w));
    count += w;
  }
  double purity() const { return sum.rounded() / weight; }
  double of_pure_row(std::uint32_t) const { return 1; }
};

struct Entropy : Side {
  using Side::Side;
  std::vector<double> terms = counts;
  void add(std::uint32_t row, double w) {
    const std::int32_t rank = job.ranks[row];
    const double term = information(counts[rank] += w);
    accumulate(sum, term - terms[rank]);
    terms[rank] = term;
  }
  double purity() const { return (sum.high - information(weight)) + sum.low; }
  double of_pure_row(std::uint32_t) const { return 0; }
};

struct Misclassification : Side {
  using Side::Side;
  void add(std::uint32_t row, double w) {
    sum.high = std::max(sum.high, counts[job.ranks[row]] += w);
  }
  double purity() const { return sum.high; }
  double of_pure_row(std::uint32_t) const { return 1; }
};

// The gain ratio of a side that has little of the weight, where differences of purities would be
// rounding errors. No term here is larger than the split's own entropy.
class LightSide {
 public:
  static constexpr double kLargestShare = 1e-3;

  LightSide(const std::vector<double>& node_counts, double node_weight)
      : node_counts_(node_counts),
        node_weight_(node_weight),
        counts_(node_counts.size()),
        terms_(counts_) {}

  void add(std::int32_t rank, double weight) {
    accumulate(sum_, -terms_[rank]);
    accumulate(sum_, terms_[rank] = parting(node_counts_[rank], counts_[rank] += weight));
  }
  double ratio(double weight) const { return 1 - sum_.rounded() / parting(node_weight_, weight); }

 private:
  // The whole weight times the entropy of its two parts.
  static double parting(double whole, double part) {
    const double smaller = std::min(part, whole - part);
    if (!(smaller > 0)) return 0;
    const double share = smaller / whole;
    const double of_rest = share > 0x1p-60 ? (1 - share) * std::log1p(-share) / share : -1;
    return smaller * (std::log(whole) - std::log(smaller) - of_rest);
  }

  const std::vector<double>& node_counts_;
  double node_weight_;
  std::vector<double> counts_, terms_;
  Pair<double> sum_{0, 0};
};

template <class Criterion, bool Ratio> class Search {
 public:
  explicit Search(const SplitJob& job)
      : job_(job),
        information_(std::is_same_v<Criterion, Entropy> && !job.weight ? job.matrix.shape[0] + 1
                                                                       : 0) {
    Criterion node(job, information_);
    for (std::uint32_t row = 0; row < job.matrix.shape[0]; note_step(++row)) {
      if (weight_of(row) == 0) continue;
      add(node, row);
      impurity_ += weight_of(row) * node.of_pure_row(row);
    }
    weight_ = node.weight;
    if constexpr (Ratio) counts_ = node.counts;
    purity_ = node.purity();
    impurity_ = std::abs(impurity_ - purity_) / weight_;
  }

  Split run() const {
    const std::int64_t rows = job_.matrix.shape[0], columns = job_.matrix.shape[1];
    std::vector<Split> splits(columns);
    run_ranges(columns, threads_for(100.0 * rows * columns),
               [&](std::int64_t first, std::int64_t last) {
                 const FloatMode mode;
                 const Buffer<Sample> samples(rows), spare(rows);
                 const Buffer<double> numbers(rows), weights(Ratio ? rows : 0);
                 for (std::int64_t j = first; j < last; ++j)
                   splits[j] = scan(j, samples.get(), spare.get(), numbers.get(), weights.get());
               });
    Split best;
    for (const Split& split : splits) {
      if (!split.is_valid) return split;
      if (split.feature >= 0 && beats(split.gain, best)) best = split;
    }
    best.gain = std::max(best.gain, 0.0);
    return best;
  }

 private:
  double weight_of(std::uint32_t row) const { return job_.weight ? job_.weight[row] : 1; }
  void add(Criterion& side, std::uint32_t row) const {
    side.weight += weight_of(row);
    side.add(row, weight_of(row));
  }
  bool beats(double gain, const Split& best) const {
    return best.feature < 0 || gain > best.gain + kTie * impurity_;
  }

  Split scan(std::int64_t feature, Sample* samples, Sample* spare, double* numbers,
             double* right_weights) const {
    const View column = job_.matrix.column(feature);
    Operand(column, Traversal(column), current_target()).copy_to(numbers, 0, column.shape[0]);
    note_work(column.shape[0]);
    Split best;
    std::int64_t count = 0;
    for_steps(0, column.shape[0], [&](std::uint32_t row) {
      if (weight_of(row) == 0) return;
      best.is_valid &= std::isfinite(numbers[row]);
      samples[count++] = {numbers[row] + 0.0, row, 0};
    });
    if (!best.is_valid || count < 2 * job_.least_leaf) return best;
    const Sample* sorted = sort_samples(samples, spare, count);

    // A split at i has the rows from i on to its right.
    Criterion left(job_, information_), right(job_, information_);
    LightSide light_left(counts_, weight_), light_right = light_left;
    const double light = Ratio ? LightSide::kLargestShare * weight_ : 0;
    double* right_purities = numbers;  // or its ratio, while it is light
    for_steps(1, count - job_.least_leaf + 1, [&](std::int64_t from_end) {
      const std::int64_t i = count - from_end;
      add(right, sorted[i].row);
      right_purities[i] = right.purity();
      if constexpr (Ratio) right_weights[i] = right.weight;
      if (Ratio && right.weight < light) {
        light_right.add(job_.ranks[sorted[i].row], weight_of(sorted[i].row));
        right_purities[i] = light_right.ratio(right.weight);
      }
    });
    for_steps(1, count - job_.least_leaf + 1, [&](std::int64_t i) {
      const std::uint32_t row = sorted[i - 1].row;
      add(left, row);
      if (Ratio && left.weight < light) light_left.add(job_.ranks[row], weight_of(row));
      const double below = sorted[i - 1].value, above = sorted[i].value;
      if (i < job_.least_leaf || below == above) return;
      double gain = left.purity() + right_purities[i] - purity_;
      if constexpr (!Ratio) {
        gain /= weight_;
      } else if (left.weight < light) {
        gain = light_left.ratio(left.weight);
      } else if (right_weights[i] < light) {
        gain = right_purities[i];
      } else {
        gain /= information_(weight_) - information_(left.weight) - information_(right_weights[i]);
      }
      if (beats(gain, best)) best = {feature, below, above, gain};
    });
    return best;
  }

  const SplitJob& job_;
  const Information information_;
  std::vector<double> counts_;
  double weight_, purity_, impurity_ = 0;
};

}  // namespace

Split best_split(const SplitJob& job, std::string_view criterion) {
  const FloatMode mode;
  if (job.targets) return Search<SquaredError, false>(job).run();
  if (criterion == "gini") return Search<Gini, false>(job).run();
  if (criterion == "entropy") return Search<Entropy, false>(job).run();
  if (criterion == "gain_ratio") return Search<Entropy, true>(job).run();
  if (criterion == "misclassification") return Search<Misclassification, false>(job).run();
  throw std::invalid_argument("unknown criterion");
}

}  // namespace fusedloss
