#include "ops/reduction.hpp"

#include "kernels/products.hpp"
#include "runtime/float_mode.hpp"

namespace fusedloss {

Buffer<double> sum_chunks(std::int64_t rows, std::int64_t unit, std::int64_t size, double work,
                          const std::function<Tally(std::int64_t, std::int64_t, double*)>& run,
                          Tally& tally, const std::function<void(double*, const double*)>& merge) {
  // A chunk must do enough to repay clearing and adding its sums, and all of those must stay small.
  const std::int64_t step = padded(size) + kRunPadding;
  const double affordable =
      std::max(std::min(work / (64.0 * step), 1e6 / step), work > 8.0 * step ? 2.0 : 1.0);
  const Chunks chunks(rows, unit,
                      std::min({64.0, std::ceil(double(rows) / unit), work / 24e3, affordable}));

  Buffer<double> sums(chunks.count() * step);
  std::vector<Tally> tallies(chunks.count());
  const auto add_columns = [&](std::int64_t first, std::int64_t last) {
    const FloatMode mode;
    for (std::int64_t i = 1; i < chunks.count(); ++i) {
      double* __restrict total = sums.get();
      const double* __restrict part = &sums[i * step];
      for (std::int64_t j = first; j < last; ++j) total[j] += part[j];
    }
  };
  reduce_in_order(
      chunks, {threads_for(work), chunks.count(), true}, kNoWorker,
      [&](int, std::int64_t i, std::int64_t begin, std::int64_t end) {
        std::fill_n(&sums[i * step], size, 0.0);
        tallies[i] = run(begin, end, &sums[i * step]);
      },
      [&](std::int64_t, std::int64_t count) {
        for (const Tally& part : tallies) tally.add(part);
        if (!merge) return run_ranges(size, threads_for(2.0 * (count - 1) * size), add_columns);
        for (std::int64_t i = 1; i < count; ++i) merge(sums.get(), &sums[i * step]);
      });
  return sums;
}

}  // namespace fusedloss
