#include "linear/design.hpp"

#include <algorithm>

#include "runtime/float_mode.hpp"

namespace fusedloss {

Buffer<double> sum_chunks(std::int64_t rows, std::int64_t unit, std::int64_t size, double work,
                          const std::function<Tally(std::int64_t, std::int64_t, double*)>& run,
                          Tally& tally) {
  // A chunk must do enough to repay clearing and adding its sums, and all of those must stay small.
  const std::int64_t units = (rows + unit - 1) / unit, step = padded(size) + kRunPadding;
  const double affordable =
      std::max(std::min(work / (64.0 * step), 1e6 / step), work > 8.0 * step ? 2.0 : 1.0);
  const double most = std::min({64.0, double(units), work / 24e3, affordable});
  std::int64_t chunks = 1;
  while (2 * chunks <= most) chunks *= 2;

  Buffer<double> sums(chunks * step);
  std::vector<Tally> tallies(chunks);
  const auto cut = [&](std::int64_t i) { return std::min(rows, units * i / chunks * unit); };
  run_tasks(chunks, threads_for(work), [&](std::int64_t i) {
    std::fill_n(&sums[i * step], size, 0.0);
    tallies[i] = run(cut(i), cut(i + 1), &sums[i * step]);
  });
  for (const Tally& part : tallies) tally.add(part);
  run_ranges(size, threads_for(2.0 * (chunks - 1) * size),
             [&](std::int64_t first, std::int64_t last) {
               const FloatMode mode;
               for (std::int64_t i = 1; i < chunks; ++i) {
                 double* __restrict total = sums.get();
                 const double* __restrict part = &sums[i * step];
                 for (std::int64_t j = first; j < last; ++j) total[j] += part[j];
               }
             });
  return sums;
}

Tally Design::sweep(const Sweep& sweep) const {
  const Target& target = current_target();
  const std::int64_t outputs = sweep.outputs, width = columns + 1;
  const Layout places = layout(outputs);
  Buffer<double> coefficients(sweep.parameters ? places.size : 0);
  for (std::int64_t k = 0; k < outputs && sweep.parameters; ++k) {
    double* own = &coefficients[k * places.step];
    for (std::int64_t j = 0; j < columns; ++j)
      own[j * places.inner] = sweep.parameters[k * width + j];
    if (places.size > outputs * columns) std::fill(own + columns, own + places.step, 0.0);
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
  const FloatMode mode;
  for (std::int64_t k = 0; k < outputs && sweep.gradient; ++k) {
    double* to = sweep.gradient + k * width;
    for (std::int64_t j = 0; j < columns; ++j)
      to[j] = sums[k * places.step + j * places.inner] * sweep.factor;
    to[columns] = sums[places.size + k] * sweep.factor;
  }
  return tally;
}

}  // namespace fusedloss
