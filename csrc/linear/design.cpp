#include "linear/design.hpp"

#include <algorithm>

#include "runtime/float_mode.hpp"
#include "runtime/interrupts.hpp"

namespace fusedloss {

Tally Design::sweep(const Sweep& sweep) const {
  const Target& target = current_target();
  const std::int64_t outputs = sweep.outputs, width = columns + 1;
  const Layout places = layout(outputs);
  Buffer<double> coefficients(sweep.parameters ? places.size : 0);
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
  if (sweep.parameters) {
    for_each_coefficient([from = sweep.parameters, to = coefficients.get()](auto given, auto own) {
      to[own] = from[given];
    });
  }

  const std::int64_t height = std::min(block_rows(outputs), padded(rows)),
                     step = height + kRunPadding;
  const std::int64_t size = sweep.gradient ? places.size + padded(outputs) : 0;
  const auto run = [&](std::int64_t begin, std::int64_t end, double* gradient) {
    const FloatMode mode(sweep.flushes_subnormals);
    Worker worker{target, outputs, coefficients.get(), {}, {}};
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

}  // namespace fusedloss
