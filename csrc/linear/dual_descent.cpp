#include "linear/dual_descent.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <random>

#include "linear/coordinate_descent.hpp"
#include "runtime/buffer.hpp"
#include "runtime/float_mode.hpp"
#include "runtime/interrupts.hpp"

namespace fusedloss {
namespace {

// A row's duals are the slopes that it gives its scores. Its `gap` is how far its loss lies above
// the line that they make, and `slack` is the distance of its scores from a kink.
struct Verdict {
  double loss, gap, slack;
};

class OneScore {
 public:
  static constexpr bool kIsSingle = true;

  explicit OneScore(const DualProblem& problem) : p_(problem) {
    for (std::size_t k = 1; k < p_.slopes.size(); ++k)
      kinks_.push_back((p_.offsets[k - 1] - p_.offsets[k]) / (p_.slopes[k] - p_.slopes[k - 1]));
  }

  Verdict judge(std::int64_t row, const double* score, const double* dual) const {
    const double t = p_.labels[row] * *score + p_.shifts[row], slope = p_.labels[row] * *dual;
    Verdict verdict{p_.slopes[0] * t + p_.offsets[0], 0, HUGE_VAL};
    for (std::size_t k = 0; k < kinks_.size(); ++k) {
      const double past = t - kinks_[k];
      const double taken = std::min(std::max(slope, p_.slopes[k]), p_.slopes[k + 1]);
      verdict.loss = std::max(verdict.loss, p_.slopes[k + 1] * t + p_.offsets[k + 1]);
      verdict.gap += past * (p_.slopes[k + (past > 0)] - taken);
      verdict.slack = std::min(verdict.slack, std::abs(past));
    }
    return verdict;
  }

  // The best duals, if each unit of change in one moves its score back by `give`.
  void step(std::int64_t row, const double* score, const double* dual, double give, double* to) {
    const double label = p_.labels[row], t = label * *score + p_.shifts[row];
    double slope = p_.slopes[0];
    for (std::size_t k = 0; k < kinks_.size(); ++k) {
      const double free = label * *dual + (t - kinks_[k]) / give;
      slope = std::max(slope, std::min(free, p_.slopes[k + 1]));
    }
    *to = label * slope;
  }

 private:
  const DualProblem& p_;
  std::vector<double> kinks_;
};

// The duals, with 1 added to the label's, lie on the simplex. Under a weak penalty they are tiny,
// so that 1 is kept out of their sums.
class ManyScores {
 public:
  static constexpr bool kIsSingle = false;

  explicit ManyScores(const DualProblem& problem) : p_(problem) {}

  Verdict judge(std::int64_t row, const double* scores, const double* duals) const {
    const double* shifts = p_.shifts + row * p_.outputs;
    double top = -HUGE_VAL, second = top, own = 0, gap = 0;
    for (std::int64_t k = 0; k < p_.outputs; ++k) {
      const double t = scores[k] + shifts[k];
      second = std::max(second, std::min(top, t));
      top = std::max(top, t);
      if (k == p_.labels[row]) own = t;
    }
    for (std::int64_t k = 0; k < p_.outputs; ++k)
      gap += (duals[k] + (k == p_.labels[row])) * (top - (scores[k] + shifts[k]));
    return {top - own, gap, top - second};
  }

  void step(std::int64_t row, const double* scores, const double* duals, double give, double* to) {
    const double* shifts = p_.shifts + row * p_.outputs;
    double top = -HUGE_VAL;
    for (std::int64_t k = 0; k < p_.outputs; ++k) top = std::max(top, scores[k] + shifts[k]);
    for (std::int64_t k = 0; k < p_.outputs; ++k)
      to[k] = duals[k] + (scores[k] + shifts[k] - top) / give;
    const auto floor = [&](std::int64_t k) { return k == p_.labels[row] ? -1.0 : 0.0; };
    // The projection, after Michelot: the level rises until it drops no more classes.
    double level = -HUGE_VAL;
    std::int64_t kept = p_.outputs + 1;
    for (;;) {
      double sum = 0;
      std::int64_t count = 0;
      for (std::int64_t k = 0; k < p_.outputs; ++k) {
        const bool is_kept = to[k] - level > floor(k);
        sum += is_kept ? to[k] : floor(k), count += is_kept;
      }
      if (count >= kept || count == 0) break;
      kept = count, level = sum / count;
    }
    for (std::int64_t k = 0; k < p_.outputs; ++k)
      to[k] = kept == 1 ? floor(k) + (to[k] - level > floor(k)) : std::max(to[k] - level, floor(k));
  }

 private:
  const DualProblem& p_;
};

// Columns are scaled so that the L2 strength is 1. Each anchored coefficient is held near an anchor
// that then follows it: the method of multipliers.
template <class Rule> class Descent {
 public:
  Descent(const SparseDesign& X, const DualProblem& problem, double* anchored)
      : p_(problem),
        rule_(problem),
        columns_(X.columns),
        anchored_(anchored),
        weights_(columns_ * outputs()),
        duals_(X.rows * outputs()),
        pulls_(outputs() * p_.anchored),
        scores_(outputs()),
        changes_(outputs()) {
    for (std::int64_t j = 0; j < columns_; ++j) scales_.push_back(1 / std::sqrt(p_.l2[j]));
    if (std::any_of(p_.l1, p_.l1 + columns_, [](double x) { return x > 0; }))
      for (std::int64_t j = 0; j < columns_; ++j) thresholds_.push_back(p_.l1[j] * scales_[j]);
    copy_rows(X);
  }

  DualEvidence run(double* coefficients) {
    const double budget = p_.passes * work_of(rows_);
    DualEvidence evidence{};
    // Moving the anchors after each pass is quickest, but may swing. Once the gap has grown, they
    // move only where the rest is solved, which always converges.
    bool is_hasty = true;
    for (double reach = HUGE_VAL, last_gap = HUGE_VAL;; ++evidence.rounds) {
      const auto [gap, value, pull] = survey(reach);
      // Where the rows hardly pull, as on separable data, the balance must be that much finer.
      const double flat = std::clamp(3 * p_.tol * pull, 1e-7 * p_.flat, p_.flat);
      const double allowed = p_.tol * (value + p_.least_value);
      evidence.relative_gap = gap / (value + p_.least_value);
      evidence.anchored_slope = imbalance() * (p_.flat / flat);
      if ((gap <= allowed && imbalance() <= flat) || !(work_ < budget && std::isfinite(gap))) break;
      is_hasty &= gap < last_gap || gap <= allowed;
      last_gap = gap;
      if (!is_hasty && (gap <= anchor_give_ * imbalance() * imbalance() || gap <= allowed))
        reach += move_anchors();
      const double goal = std::max(gap / 30, allowed / 2), until = work_ + 10 * work_of(rows_);
      for (bool is_met = false; !is_met && work_ < until && !active_.empty();) {
        is_met = pass(reach) <= goal;
        if (is_hasty) reach += move_anchors(), is_met &= imbalance() <= flat * goal / allowed;
      }
    }
    for (std::int64_t k = 0; k < outputs(); ++k) {
      for (std::int64_t j = 0; j < columns_; ++j)
        coefficients[k * columns_ + j] = weight(j, k) * scales_[j];
    }
    return evidence;
  }

 private:
  struct Row {
    std::int64_t index, begin, end;
    double give;
  };

  std::int64_t outputs() const { return Rule::kIsSingle ? 1 : p_.outputs; }

  void copy_rows(const SparseDesign& X) {
    indices_ = Buffer<std::int32_t>(X.entries()), values_ = Buffer<double>(X.entries());
    std::int32_t* indices = indices_.get();
    double *values = values_.get(), mean_square = 0;
    for (std::int64_t i = 0, end = 0; i < X.rows; ++i) {
      if (!(p_.shares[i] > 0) || X.size_of(i) > X.entries() - end) continue;
      Row row{i, end, 0, 0};
      X.for_each_in(i, [&](std::int64_t j, double x) {
        indices[end] = std::int32_t(j), values[end++] = x * scales_[j];
      });
      row.end = end;
      row.give = sum_over(row.begin, end, [&](auto e) { return values[e] * values[e]; });
      mean_square += p_.shares[i] * row.give;
      rows_.push_back(row);
      note_work(1 + row.end - row.begin);
    }
    anchor_give_ = mean_square > 0 ? mean_square * kAnchorShare : 1;
    for (std::int64_t a = 0; a < p_.anchored; ++a)
      gives_.push_back(1 / (1 / anchor_give_ + p_.anchored_l2[a]));
    for (Row& row : rows_) {
      const double* x = anchored_of(row);
      for (std::int64_t a = 0; a < p_.anchored; ++a) row.give += gives_[a] * x[a] * x[a];
      row.give = std::max(row.give * p_.shares[row.index], 1e-300);
    }
  }

  const double* anchored_of(const Row& row) const {
    return p_.anchored_columns + row.index * p_.anchored;
  }

  // Calls `visit(place, column)` for each anchored coefficient.
  template <class Visit> void for_each_anchored(const Visit& visit) const {
    for (std::int64_t k = 0; k < outputs(); ++k)
      for (std::int64_t a = 0; a < p_.anchored; ++a) visit(k * p_.anchored + a, a);
  }
  double gradient(std::int64_t place, std::int64_t a) const {
    return pulls_[place] + p_.anchored_l2[a] * anchored_[place];
  }

  static double work_of(const std::vector<Row>& rows) {
    return rows.empty() ? 0 : rows.back().end + 16.0 * rows.size();
  }

  double weight(std::int64_t j, std::int64_t k) const {
    const double sum = weights_[j * outputs() + k];
    return thresholds_.empty() ? sum : shrunk(sum, thresholds_[j]);
  }

  double imbalance() const {
    double largest = 0;
    for_each_anchored(
        [&](auto place, auto a) { largest = std::max(largest, std::abs(gradient(place, a))); });
    return largest;
  }

  Verdict judge(const Row& row) {
    const std::int32_t* indices = indices_.get();
    const double *values = values_.get(), *weights = weights_.data();
    for (std::int64_t k = 0; k < outputs(); ++k)
      scores_[k] = sum_over(0, p_.anchored, [&](auto a) {
        return anchored_of(row)[a] * anchored_[k * p_.anchored + a];
      });
    if (Rule::kIsSingle && thresholds_.empty()) {
      scores_[0] += sum_over(row.begin, row.end,
                             [&](std::int64_t e) { return values[e] * weights[indices[e]]; });
    } else {
      for (std::int64_t e = row.begin; e < row.end; ++e)
        for (std::int64_t k = 0; k < outputs(); ++k)
          scores_[k] += values[e] * weight(indices[e], k);
    }
    work_ += 16 + row.end - row.begin;
    note_work(1 + (row.end - row.begin) * outputs() / 16);
    return rule_.judge(row.index, scores_.data(), &duals_[row.index * outputs()]);
  }

  // The exact gap and value, and the mean size of the duals. Rows that have a gap, or lie within
  // `reach` of a kink, become active.
  std::array<double, 3> survey(double reach) {
    double gap = 0, value = 0, pull = 0;
    active_.clear();
    for (const Row& row : rows_) {
      const Verdict verdict = judge(row);
      gap += p_.shares[row.index] * verdict.gap, value += p_.shares[row.index] * verdict.loss;
      for (std::int64_t k = 0; k < outputs(); ++k)
        pull += p_.shares[row.index] * std::abs(duals_[row.index * outputs() + k]);
      if (verdict.gap > 0 || verdict.slack <= reach) active_.push_back(row);
    }
    if (active_.empty()) active_ = rows_;
    for (std::int64_t j = 0; j < columns_; ++j) {
      for (std::int64_t k = 0; k < outputs(); ++k) {
        const double size = std::abs(weight(j, k));
        value += size * (size / 2 + (thresholds_.empty() ? 0 : thresholds_[j]));
      }
    }
    for_each_anchored([&](auto place, auto a) {
      value += p_.anchored_l2[a] * anchored_[place] * anchored_[place] / 2;
    });
    return {gap, value, pull};
  }

  // Returns the gap that the rows had as it came to each. `reach` becomes the furthest that a score
  // moved, and a row that stays put beyond the last such reach is dropped.
  double pass(double& reach) {
    for (std::size_t i = active_.size(); i > 1; --i)
      std::swap(active_[i - 1], active_[random_() % i]);
    double gap = 0, furthest = 0;
    std::size_t kept = 0;
    for (std::size_t place = 0; place < active_.size(); ++place) {
      const Row row = active_[place];
      if (place + 1 < active_.size()) fetch(active_[place + 1]);
      const Verdict verdict = judge(row);
      const double moved = step(row);
      gap += p_.shares[row.index] * verdict.gap;
      furthest = std::max(furthest, moved);
      if (moved > 0 || verdict.slack <= reach) active_[kept++] = row;
    }
    active_.resize(kept);
    reach = furthest;
    return gap;
  }

  // Returns how far.
  double move_anchors() {
    const double distance = anchor_give_ * imbalance();
    for_each_anchored(
        [&](auto place, auto a) { anchored_[place] -= gives_[a] * gradient(place, a); });
    return distance;
  }

  void fetch([[maybe_unused]] const Row& row) const {
#ifdef __GNUC__
    for (std::int64_t e = row.begin; e < std::min(row.end, row.begin + 64); e += 8)
      __builtin_prefetch(&values_[e]), __builtin_prefetch(&indices_[e]);
#endif
  }

  double step(const Row& row) {
    double *duals = &duals_[row.index * outputs()], moved = 0;
    rule_.step(row.index, scores_.data(), duals, row.give, changes_.data());
    for (std::int64_t k = 0; k < outputs(); ++k) {
      const double change = changes_[k] - duals[k], push = change * p_.shares[row.index];
      if (change == 0) continue;
      duals[k] = changes_[k];
      moved = std::max(moved, std::abs(change) * row.give);
      for (std::int64_t a = 0, place = k * p_.anchored; a < p_.anchored; ++a, ++place) {
        const double pull = push * anchored_of(row)[a];
        pulls_[place] += pull, anchored_[place] -= gives_[a] * pull;
      }
      double* weights = weights_.data() + k;
      for (std::int64_t e = row.begin; e < row.end; ++e)
        weights[indices_[e] * outputs()] -= push * values_[e];
    }
    return moved;
  }

  // Measured on text: an anchored column's weight, as a share of a row's squared length.
  static constexpr double kAnchorShare = 0.03;
  const DualProblem& p_;
  Rule rule_;
  const std::int64_t columns_;
  double* anchored_;
  std::vector<double> weights_, duals_, pulls_, scores_, changes_;
  std::vector<double> scales_, thresholds_, gives_;
  Buffer<double> values_;
  Buffer<std::int32_t> indices_;
  std::vector<Row> rows_, active_;
  double anchor_give_ = 0, work_ = 0;
  std::mt19937_64 random_;
};

}  // namespace

DualEvidence descend_dual(const SparseDesign& by_rows, const DualProblem& problem,
                          double* coefficients, double* anchored) {
  const FloatMode mode;
  return problem.outputs == 1 ? Descent<OneScore>(by_rows, problem, anchored).run(coefficients)
                              : Descent<ManyScores>(by_rows, problem, anchored).run(coefficients);
}

}  // namespace fusedloss
