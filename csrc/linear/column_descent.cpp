#include "linear/column_descent.hpp"

#include <algorithm>
#include <cmath>

#include "linear/coordinate_descent.hpp"
#include "runtime/buffer.hpp"
#include "runtime/float_mode.hpp"
#include "runtime/interrupts.hpp"

namespace fusedloss {
namespace {

constexpr int kHistory = 5;
// Measured on text: how many constant columns' worth of coupling a sweep should feel.
constexpr double kFeltColumns = 6;

// An entry times the root of its row's curvature. The step needs no more digits than float32's.
struct Entry {
  std::int32_t row;
  float value;
};

// In units that give it a length of 1. `mean` is its part along a constant column of length 1.
struct Column {
  std::int64_t begin, end;
  double length, mean, spread, start, gradient, l1, l2;
};

// `moved` is the columns times their steps, and `along` its part along the constant column.
//
// An intercept is always at its best, which takes that part away. Without one, it couples all the
// common columns, and descent crawls. So a sweep feels only a share of it, and for the rest its
// `lagged` value: the method of multipliers.
struct Iterate {
  std::vector<double> x, moved;
  double along, lagged;
};

// The weights, adding up to 1, that make the shortest combination of the last sweeps' moves.
bool mix(const Iterate* history, double* weights) {
  double products[kHistory][kHistory] = {}, sum = 0;
  for (std::size_t j = 0; j < history[0].x.size(); ++j) {
    double moves[kHistory];
    for (int a = 0; a < kHistory; ++a) moves[a] = history[a + 1].x[j] - history[a].x[j];
    for (int a = 0; a < kHistory; ++a)
      for (int b = 0; b < kHistory; ++b) products[a][b] += moves[a] * moves[b];
  }
  for (int a = 0; a < kHistory; ++a) products[a][a] *= 1 + 1e-10, weights[a] = 1;
  for (int a = 0; a < kHistory; ++a) {
    if (!(products[a][a] > 0)) return false;
    for (int b = 0; b < kHistory; ++b) {
      const double factor = b == a ? 0 : products[b][a] / products[a][a];
      for (int c = 0; c < kHistory; ++c) products[b][c] -= factor * products[a][c];
      weights[b] -= factor * weights[a];
    }
  }
  for (int a = 0; a < kHistory; ++a) sum += weights[a] /= products[a][a];
  for (int a = 0; a < kHistory; ++a) weights[a] /= sum;
  return std::isfinite(sum) && sum != 0;
}

class Descent {
 public:
  Descent(const SparseDesign& X, const ColumnProblem& p, const double* coefficients)
      : now_{{}, std::vector<double>(X.rows), 0, 0}, has_intercept_(p.has_intercept) {
    std::vector<double> roots(X.rows), scaled(X.rows + 1);
    for (std::int64_t i = 0; i < X.rows; ++i)
      roots[i] = std::sqrt(p.curvature[i]), total_ += p.curvature[i];
    per_root_ = total_ > 0 ? 1 / std::sqrt(total_) : 0;
    std::int64_t room = 1, size = 0;
    for (std::int64_t k = 0; k < p.count; ++k) room += X.size_of(p.columns[k]);
    entries_ = Buffer<Entry>(room);
    for (std::int64_t k = 0; k < p.count; ++k) {
      Entry* own = entries_.get() + size;
      const std::int64_t most = std::min(room - 1 - size, X.rows);
      std::int64_t count = 0;
      X.for_each_in(p.columns[k], [&](std::int64_t i, double x) {
        own[count].row = std::int32_t(i), scaled[count] = x * roots[i];
        count += roots[i] > 0 && count < most;
      });
      const double norm =
          std::sqrt(sum_over(0, count, [&](auto e) { return scaled[e] * scaled[e]; }));
      const double length = norm > 0 ? norm : 1, unit = 1 / length;
      for (std::int64_t e = 0; e < count; ++e) own[e].value = float(scaled[e] * unit);
      const double square =
          sum_over(0, count, [&](auto e) { return double(own[e].value) * own[e].value; });
      const double mean =
          per_root_ * sum_over(0, count, [&](auto e) { return own[e].value * roots[own[e].row]; });
      const double l2 = p.l2[k] * unit * unit;
      columns_.push_back(
          {size, size + count, length, mean, std::max(square - mean * mean, 1e-12),
           coefficients[k] * length,
           p.gradient[k] * unit - mean * per_root_ * p.intercept_gradient * has_intercept_,
           p.l1[k] * unit, l2});
      now_.x.push_back(columns_.back().start);
      size += count, coupling_ += mean * mean;
      note_work(1 + count);
    }
    felt_ = has_intercept_ ? 0 : std::min(kFeltColumns / coupling_, 1.0);
  }

  ColumnStep run(const ColumnProblem& p, double* coefficients) {
    const double goal = p.forcing * p.forcing * sweep(true);
    bool is_solved = goal == 0;
    Iterate history[kHistory + 1];
    double last_value = 0;
    for (std::int64_t done = 1; done < p.sweeps && !is_solved; ++done) {
      history[0] = now_;
      int kept = 0;
      while (kept < kHistory && (++done, sweep(false) > goal)) history[++kept] = now_;
      if (kept == kHistory) extrapolate(history);
      is_solved = sweep(true) <= goal;
      if (has_intercept_ || felt_ == 1) continue;
      // The lag may swing, where plain descent cannot.
      const double next_value = value(now_);
      if (!(next_value < last_value)) felt_ = 1, is_solved = false;
      last_value = next_value;
    }
    for (std::size_t k = 0; k < columns_.size(); ++k)
      if (now_.x[k] != columns_[k].start) coefficients[k] = now_.x[k] / columns_[k].length;
    const double intercept = -per_root_ * (per_root_ * p.intercept_gradient + now_.along);
    return {has_intercept_ ? intercept : 0, is_solved};
  }

 private:
  // Returns the squared length of its moves, in the Hessian's diagonal.
  double sweep(bool visits_zeros) {
    const Entry* entries = entries_.get();
    double *moved = now_.moved.data(), squares = 0;
    for (std::size_t k = 0; k < columns_.size(); ++k) {
      double& x = now_.x[k];
      if (x == 0 && !visits_zeros) continue;
      const Column& c = columns_[k];
      const double gradient =
          c.gradient + c.l2 * (x - c.start) - c.mean * (1 - felt_) * (now_.along - now_.lagged) +
          sum_over(c.begin, c.end,
                   [&](std::int64_t e) { return entries[e].value * moved[entries[e].row]; });
      const double bend = c.spread + felt_ * c.mean * c.mean + c.l2;
      const double next = shrunk(x - gradient / bend, c.l1 / bend), change = next - x;
      note_work(1 + (c.end - c.begin) / 16);
      if (change == 0) continue;
      x = next, now_.along += change * c.mean, squares += bend * change * change;
      for (std::int64_t e = c.begin; e < c.end; ++e)
        moved[entries[e].row] += change * entries[e].value;
    }
    if (has_intercept_) return squares;
    const double lag = now_.along - now_.lagged;
    now_.lagged += felt_ * lag;
    return squares + coupling_ * felt_ * felt_ * lag * lag * (felt_ < 1);
  }

  double value(const Iterate& at) const {
    const auto square = [&](std::int64_t i) { return at.moved[i] * at.moved[i]; };
    double sum = (sum_over(0, at.moved.size(), square) - has_intercept_ * at.along * at.along) / 2;
    for (std::size_t k = 0; k < columns_.size(); ++k) {
      const Column& c = columns_[k];
      const double step = at.x[k] - c.start;
      sum += step * (c.gradient + c.l2 * step / 2) + c.l1 * (std::abs(at.x[k]) - std::abs(c.start));
    }
    return sum;
  }

  void extrapolate(Iterate* history) {
    double weights[kHistory];
    if (!mix(history, weights)) return;
    Iterate& mixed = history[0] = now_;
    for (int a = 0; a + 1 < kHistory; ++a) {
      const Iterate& part = history[a + 1];
      for (std::size_t k = 0; k < mixed.x.size(); ++k)
        mixed.x[k] += weights[a] * (part.x[k] - now_.x[k]);
      for (std::size_t i = 0; i < mixed.moved.size(); ++i)
        mixed.moved[i] += weights[a] * (part.moved[i] - now_.moved[i]);
      mixed.along += weights[a] * (part.along - now_.along);
      mixed.lagged += weights[a] * (part.lagged - now_.lagged);
    }
    if (value(mixed) < value(now_)) std::swap(mixed, now_);
  }

  Iterate now_;
  Buffer<Entry> entries_;
  std::vector<Column> columns_;
  const bool has_intercept_;
  double total_ = 0, per_root_ = 0, coupling_ = 0, felt_ = 0;
};

}  // namespace

ColumnStep descend_columns(const SparseDesign& by_columns, const ColumnProblem& problem,
                           double* coefficients) {
  const FloatMode mode(true);
  return Descent(by_columns, problem, coefficients).run(problem, coefficients);
}

}  // namespace fusedloss
