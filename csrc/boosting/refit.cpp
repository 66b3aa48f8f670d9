#include "boosting/refit.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "runtime/float_mode.hpp"
#include "runtime/interrupts.hpp"
#include "runtime/threads.hpp"

namespace fusedloss {
namespace {

constexpr std::int64_t kBlock = 512;
constexpr double kNoReach = std::numeric_limits<double>::infinity();
// A step is shrunk by the learning rate and found afresh each round, so more digits gain nothing.
constexpr double kTolerance = 1.0 / 64;
// More than this many rows that pull alike are convincing: 2.7 standard errors.
constexpr double kConvincingRows = 7.5;

double sum_of(const double* values, std::int64_t count) {
  double parts[8] = {}, sum = 0;
  std::int64_t i = 0;
  for (; i + 8 <= count; i += 8)
    for (int k = 0; k < 8; ++k) parts[k] += values[i + k];
  for (; i < count; ++i) sum += values[i];
  return sum + ((parts[0] + parts[1]) + (parts[2] + parts[3])) +
         ((parts[4] + parts[5]) + (parts[6] + parts[7]));
}

Residuals part_of(const Residuals& rows, std::int64_t begin, std::int64_t end) {
  return {rows.loss, rows.reach, rows.values + begin, rows.weights ? rows.weights + begin : nullptr,
          end - begin};
}

double weight_of(const Residuals& rows) {
  return rows.weights ? sum_of(rows.weights, rows.count) : double(rows.count);
}

// Calls `use(first, count, gradient)` with each block's weighted gradient at residual + shift.
template <class Use> void with_gradients(const Residuals& rows, double shift, const Use& use) {
  alignas(64) static const double zeros[kBlock] = {};
  alignas(64) double z[kBlock], gradient[kBlock], values[kBlock];
  const Step step(current_target(), rows.loss.formula, {}, 1);
  for (std::int64_t first = 0; first < rows.count; first += kBlock) {
    const std::int64_t count = std::min(kBlock, rows.count - first);
    const double *residuals = rows.values + first, reach = rows.reach;
    if (reach < kNoReach) {
      for (std::int64_t i = 0; i < count; ++i)
        z[i] = std::min(std::max(residuals[i] + shift, -reach), reach);
    } else if (shift != 0) {
      for (std::int64_t i = 0; i < count; ++i) z[i] = residuals[i] + shift;
    }
    Block<double> block{zeros,
                        reach < kNoReach || shift != 0 ? z : residuals,
                        rows.weights ? rows.weights + first : nullptr,
                        nullptr,
                        gradient,
                        nullptr,
                        std::size_t(count)};
    Tally tally;
    if (!step.run(block, tally.loss, tally)) {
      block.values = values;
      step.run(block, tally.loss, tally);
      step.rescue(block, tally.loss, tally, [](std::size_t i) { return std::int64_t(i); });
      if (!tally.is_valid()) throw std::domain_error("a residual or weight is no longer valid");
    }
    use(first, count, gradient);
    note_work(count);
  }
}

double slope_at(const Residuals& rows, double shift) {
  double slope = 0;
  with_gradients(rows, shift, [&](std::int64_t, std::int64_t count, const double* gradient) {
    slope += sum_of(gradient, count);
  });
  return slope;
}

// The median size of a few residuals, drawn by weight, or else the largest.
double typical_size(const Residuals& rows, double weight, double shift) {
  constexpr int kDrawn = 9;
  double sizes[kDrawn], largest = 0, passed = 0;
  std::int64_t row = 0;
  for (int k = 0; k < kDrawn; ++k) {
    const double place = (k + 0.5) / kDrawn * weight;
    if (!rows.weights) row = std::int64_t(place);
    while (rows.weights && row + 1 < rows.count && passed + rows.weights[row] <= place)
      passed += rows.weights[row++];
    sizes[k] = std::abs(rows.values[row] + shift);
  }
  std::nth_element(sizes, sizes + kDrawn / 2, sizes + kDrawn);
  if (sizes[kDrawn / 2] > 0) return sizes[kDrawn / 2];
  for (std::int64_t i = 0; i < rows.count; ++i)
    if (!rows.weights || rows.weights[i] > 0)
      largest = std::max(largest, std::abs(rows.values[i] + shift));
  return largest;
}

// Goes downhill from `start` to where the slope changes sign. It needs no Hessian, which is 0 or
// misleading at and between kinks.
double descend(const Residuals& rows, double weight, double start, double first_slope) {
  const double size = first_slope == 0 ? 0 : typical_size(rows, weight, start);
  if (size == 0) return start;
  const double way = first_slope < 0 ? 1 : -1;
  // The share of the first slope that is left at a distance.
  const auto left_at = [&](double x) { return slope_at(rows, start + way * x) / first_slope; };

  // As if the loss were the parabola with its slopes at a typical residual.
  double probes[] = {size, -size}, rise = 0;
  with_gradients({rows.loss, rows.reach, probes, nullptr, 2}, 0,
                 [&](auto, auto, const double* g) { rise = g[0] - g[1]; });
  const double guess = size * std::min(2 * std::abs(first_slope) / weight / rise, 1.0);

  double near = 0, near_left = 1, far = guess, far_left;
  for (int tries = 0; (far_left = left_at(far)) > kTolerance; ++tries) {
    if (tries == 64) return start + way * far;
    const double secant = far + (far - near) * far_left / (near_left - far_left);
    const double most = far * std::exp2(2 + tries / 2);
    near = far, near_left = far_left;
    far = secant > near ? std::min(secant, most) : most;
  }
  if (far_left >= -kTolerance) return start + way * far;

  // False position, and halving whenever that is slow. Ties at the start leave `near` at 0.
  for (double width = kNoReach; far - near > kTolerance * far && far > 1e-4 * guess;) {
    const double share = near_left / (near_left - far_left);
    const bool is_slow = far - near > width / 2;
    width = far - near;
    const double x = near + width * (is_slow ? 0.5 : std::clamp(share, 0.05, 0.95));
    const double left = left_at(x);
    if (std::abs(left) <= kTolerance) return start + way * x;
    (left > 0 ? near : far) = x;
    (left > 0 ? near_left : far_left) = left;
  }
  return start + way * near;
}

double best_step(const Residuals& rows, double weight, double slope) {
  if (!(weight > 0)) return 0;
  const double step = descend(rows, weight, 0, slope);
  // Among rows that lie much further apart than the reach, each is a low of its own.
  if (rows.reach == kNoReach || typical_size(rows, weight, step) > 16 * rows.reach) return step;
  const Residuals uncut{rows.loss, kNoReach, rows.values, rows.weights, rows.count};
  return descend(uncut, weight, step, slope_at(uncut, step));
}

// Whether the rows still pull one way at the shift, by more than chance would have it.
bool still_pull(const Residuals& rows, double shift) {
  double sum = 0, squares = 0;
  with_gradients(rows, shift, [&](std::int64_t, std::int64_t count, double* gradient) {
    sum += sum_of(gradient, count);
    for (std::int64_t i = 0; i < count; ++i) gradient[i] *= gradient[i];
    squares += sum_of(gradient, count);
  });
  return sum * shift < 0 && sum * sum > kConvincingRows * squares;
}

double trusted_step(const Residuals& rows, double weight, double slope, double doubted) {
  double step = best_step(rows, weight, slope);
  while (std::abs(step) > doubted && !still_pull(rows, step / 2))
    step = std::copysign(std::max(std::abs(step) / 2, doubted), step);
  return step;
}

// At least one, if that is not past the whole step.
double in_grains(double step, double whole, double grain) {
  if (!(std::abs(step) < 0x1p52 * grain)) return step;
  const double least = std::abs(whole) >= grain;
  return std::copysign(std::max(std::round(std::abs(step) / grain), least) * grain, step);
}

void sort_by_leaf(const Residuals rows, const Leaves& leaves, double* values, double* weights) {
  std::vector<std::int64_t> next;
  for (const Leaves::Cell& cell : leaves.cells) next.push_back(cell.start);
  std::int64_t* places = next.data();
  const std::int32_t* cell_of_row = leaves.cell_of_row.get();
  for (std::int64_t first = 0; first < rows.count; first += kBlock) {
    const std::int64_t count = std::min(kBlock, rows.count - first);
    std::int64_t own[kBlock];
    for (std::int64_t i = 0; i < count; ++i) own[i] = places[cell_of_row[first + i]]++;
    for (std::int64_t i = 0; i < count; ++i) values[own[i]] = rows.values[first + i];
    if (rows.weights)
      for (std::int64_t i = 0; i < count; ++i) weights[own[i]] = rows.weights[first + i];
    note_work(count);
  }
}

// Neighbouring leaves that take one step.
struct Pool {
  std::size_t first, last;
  double step;
};

}  // namespace

void growth_gradient(const Residuals& all, Marking marking, double scale, float* to) {
  const int threads = threads_for(double(all.count) * (2 * all.loss.formula.entry->cost + 8));
  run_ranges(all.count, threads, [&](std::int64_t begin, std::int64_t end) {
    const FloatMode mode;
    const Residuals rows = part_of(all, begin, end);
    const double per_typical = 1 / marking.typical;
    const float share = marking.share;
    with_gradients(rows, 0, [&](std::int64_t first, std::int64_t count, const double* gradient) {
      const double* residuals = rows.values + first;
      float* scaled = to + begin + first;
      for (std::int64_t i = 0; i < count; ++i) {
        const float size = float(std::min(std::abs(residuals[i]) * per_typical + 0x1p-32, 0x1p32));
        std::int32_t bits;
        std::memcpy(&bits, &size, sizeof bits);
        const float doublings = float(bits) * 0x1p-23f - 127;
        scaled[i] = float(gradient[i] * scale) * (1 + share * doublings);
      }
    });
  });
}

double leaf_step(const Residuals& rows, double doubted) {
  const FloatMode mode;
  return trusted_step(rows, weight_of(rows), slope_at(rows, 0), doubted);
}

std::vector<double> refit_leaves(const Residuals& rows, const Leaves& leaves, const Pace& pace) {
  const std::size_t count = leaves.moves.size();
  const Buffer<double> values(rows.count), weights(rows.weights ? rows.count : 0);
  sort_by_leaf(rows, leaves, values.get(), weights.get());
  const Residuals sorted{rows.loss, rows.reach, values.get(),
                         rows.weights ? weights.get() : nullptr, rows.count};

  const auto step_of = [&](std::size_t first, std::size_t last) {
    const FloatMode mode;
    double moved = 0, weight = 0;
    for (std::size_t k = first; k < last; ++k) {
      const double own = weight_of(part_of(sorted, leaves.starts[k], leaves.starts[k + 1]));
      moved += own * leaves.moves[k];
      weight += own;
    }
    const Residuals pool = part_of(sorted, leaves.starts[first], leaves.starts[last]);
    const double slope = slope_at(pool, 0), share = -moved / (slope * pace.scale);
    if (!(share > 0)) return 0.0;
    const double whole = trusted_step(pool, weight, slope, pace.doubted);
    return in_grains(std::min(share, pace.rate) * whole, whole, pace.grain);
  };
  std::vector<double> steps(count);
  Tasks tasks(count);
  const int threads = threads_for(double(rows.count) * (8 * rows.loss.formula.entry->cost + 8));
  run_ranges(count, threads, [&](std::int64_t begin, std::int64_t end) {
    tasks.take_from(begin, end, [&](std::int64_t k) { steps[k] = step_of(k, k + 1); });
  });

  if (pace.keeps_order) {
    std::vector<Pool> pools;
    for (std::size_t k = 0; k < count; ++k) {
      Pool pool{k, k + 1, steps[k]};
      for (; !pools.empty() && pools.back().step > pool.step; pools.pop_back()) {
        pool.first = pools.back().first;
        pool.step = step_of(pool.first, pool.last);
      }
      pools.push_back(pool);
    }
    for (const Pool& pool : pools)
      std::fill(steps.begin() + pool.first, steps.begin() + pool.last, pool.step);
  }
  std::vector<double> by_cell;
  for (const Leaves::Cell& cell : leaves.cells) by_cell.push_back(steps[cell.leaf]);
  for (std::int64_t i = 0; i < rows.count; ++i) rows.values[i] += by_cell[leaves.cell_of_row[i]];
  return steps;
}

}  // namespace fusedloss
