#include "linear/design.hpp"

#include <algorithm>

#include "linear/coordinate_descent.hpp"
#include "runtime/float_mode.hpp"
#include "runtime/interrupts.hpp"

namespace fusedloss {

Tally Design::sweep(const Sweep& sweep) const {
  if (transposed_) return sweep_twice(sweep);
  const Target& target = current_target();
  const std::int64_t outputs = sweep.outputs, width = columns + 1;
  const Layout places = layout(outputs);
  const bool is_laid_out = outputs == 1 && places.size == columns;
  Buffer<double> coefficients(sweep.parameters && !is_laid_out ? places.size : 0);
  if (sweep.parameters && places.size > outputs * columns)
    std::fill_n(coefficients.get(), places.size, 0.0);
  const auto for_each_coefficient = [&](const auto& visit) {
    run_ranges(columns, threads_for(2.0 * outputs * columns),
               [&](std::int64_t first, std::int64_t last) {
                 const FloatMode mode;
                 for (std::int64_t k = 0; k < outputs; ++k) {
                   for (std::int64_t j = first; j < last; ++j)
                     visit(k * width + j, k * places.step + j * places.inner);
                 }
               });
  };
  if (sweep.parameters && !is_laid_out) {
    for_each_coefficient([from = sweep.parameters, to = coefficients.get()](auto given, auto own) {
      to[own] = from[given];
    });
  }

  const std::int64_t height = std::min(block_rows(outputs), padded(rows)),
                     step = height + kRunPadding;
  const std::int64_t size = sweep.gradient ? places.size + padded(outputs) : 0;
  const auto run = [&](std::int64_t begin, std::int64_t end, double* gradient) {
    const FloatMode mode(sweep.flushes_subnormals);
    Worker worker{target, outputs, is_laid_out ? sweep.parameters : coefficients.get(), {}, {}};
    const Buffer<double> memory((2 * outputs + 1) * step);
    double* ones = &memory[2 * outputs * step];
    std::fill_n(ones, step, 1.0);
    Tally tally;
    for (std::int64_t count; begin < end; begin += count) {
      count = trimmed(std::min(height, end - begin));
      const RowBlock block{begin, count, {memory.get(), step}, {&memory[outputs * step], step}};
      const std::int64_t length = padded(block.count);
      for (std::int64_t k = 0; k < outputs; ++k) {
        if (sweep.parameters)
          std::fill_n(block.scores.data + k * step, length, sweep.parameters[k * width + columns]);
        std::fill(block.slopes.data + k * step + block.count, block.slopes.data + k * step + length,
                  0.0);
      }
      if (sweep.parameters) add_scores(worker, block);
      sweep.step(block, tally);
      note_work(count * outputs * (1 + work() / rows));
      if (!sweep.gradient) continue;
      add_gradient(worker, block, sweep.parameters, gradient);
      target.products.wide.dots(
          {block.slopes.data, step, std::size_t(outputs), std::size_t(length)}, {ones, 0, 1, 1},
          {gradient + places.size, 0});
    }
    return tally;
  };

  Tally tally;
  const Buffer<double> sums =
      sum_chunks(rows, height, size, double(work() + 10 * rows) * outputs, run, tally);
  if (!sweep.gradient) return tally;
  for_each_coefficient([from = sums.get(), to = sweep.gradient, factor = sweep.factor](
                           auto given, auto own) { to[given] = from[own] * factor; });
  const FloatMode mode;
  for (std::int64_t k = 0; k < outputs; ++k)
    sweep.gradient[k * width + columns] = sums[places.size + k] * sweep.factor;
  return tally;
}

// Our scores are the transpose's gradient, and our slopes are its parameters.
Tally Design::sweep_twice(const Sweep& sweep) const {
  constexpr std::int64_t kHeight = 512;
  const std::int64_t outputs = sweep.outputs, width = columns + 1, step = rows + 1;
  const Buffer<double> scores(outputs * step), slopes(outputs * step);
  const auto give_coefficients = [&](const RowBlock& part, Tally&) {
    for (std::int64_t k = 0; k < outputs; ++k)
      std::copy_n(sweep.parameters + k * width + part.first, part.count,
                  part.slopes.data + k * part.slopes.step);
  };
  if (sweep.parameters)
    transposed_->sweep({outputs, nullptr, scores.get(), 1, false, give_coefficients});

  const auto run = [&](std::int64_t begin, std::int64_t end, double* sums) {
    const FloatMode mode(sweep.flushes_subnormals);
    Tally tally;
    for (; begin < end; begin += kHeight) {
      const std::int64_t count = std::min(kHeight, end - begin);
      for (std::int64_t k = 0; k < outputs && sweep.parameters; ++k) {
        double* own = &scores[k * step + begin];
        const double intercept = sweep.parameters[k * width + columns];
        for (std::int64_t i = 0; i < count; ++i) own[i] += intercept;
      }
      sweep.step({begin, count, {&scores[begin], step}, {&slopes[begin], step}}, tally);
      for (std::int64_t k = 0; k < outputs && sweep.gradient; ++k)
        sums[k] += sum_over(begin, begin + count, [&](auto i) { return slopes[k * step + i]; });
      note_work(count * outputs);
    }
    return tally;
  };
  Tally tally;
  const Buffer<double> sums = sum_chunks(rows, kHeight, outputs, 10.0 * rows * outputs, run, tally);
  if (!sweep.gradient) return tally;

  const auto take_gradient = [&](const RowBlock& part, Tally&) {
    for (std::int64_t k = 0; k < outputs; ++k) {
      for (std::int64_t j = 0; j < part.count; ++j)
        sweep.gradient[k * width + part.first + j] =
            part.scores.data[k * part.scores.step + j] * sweep.factor;
    }
  };
  const FloatMode mode;
  for (std::int64_t k = 0; k < outputs; ++k)
    slopes[k * step + rows] = 0, sweep.gradient[k * width + columns] = sums[k] * sweep.factor;
  transposed_->sweep({outputs, slopes.get(), nullptr, 1, false, take_gradient});
  return tally;
}

}  // namespace fusedloss
