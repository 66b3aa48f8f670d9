#include "ops/reduction.hpp"

#include "kernels/products.hpp"
#include "runtime/float_mode.hpp"

namespace fusedloss {

Buffer<double> sum_chunks(std::int64_t rows, std::int64_t unit, std::int64_t size, double work,
                          const std::function<Tally(std::int64_t, std::int64_t, double*)>& run,
                          Tally& tally, const std::function<void(double*, const double*)>& merge) {
  // A chunk must do enough to repay clearing and adding its sums. For up to 16 threads' worth, that
  // may take about a tenth of its time.
  const std::int64_t step = padded(size) + kRunPadding;
  const double lent = std::min(work / (12.0 * step), step > 1 << 15 ? 16.0 : 2.0);
  const double affordable = std::max({work / (64.0 * step), lent, work > 8.0 * step ? 2.0 : 1.0});
  const Chunks chunks(rows, unit,
                      std::min({64.0, std::ceil(double(rows) / unit), work / 24e3, affordable}));

  // Sums are held for one chunk of each thread, or for as many as fit in 8 MB. The total is first.
  const int threads = threads_for(work);
  const std::int64_t wave = threads * std::max<std::int64_t>(1'000'000 / step / threads, 1);
  Buffer<double> sums(std::min(chunks.count(), wave + 1) * step);
  const auto sums_of = [&](std::int64_t i) { return &sums[(i < wave ? i : 1 + i % wave) * step]; };
  std::vector<Tally> tallies(chunks.count());
  const auto add_chunks = [&](std::int64_t first, std::int64_t last) {
    run_ranges(size, threads_for(2.0 * (last - first) * size),
               [&](std::int64_t begin, std::int64_t end) {
                 const FloatMode mode;
                 for (std::int64_t i = first; i < last; ++i) {
                   double* __restrict total = sums.get();
                   const double* __restrict part = sums_of(i);
                   for (std::int64_t j = begin; j < end; ++j) total[j] += part[j];
                 }
               });
  };
  reduce_in_order(
      chunks, {threads, wave, true}, kNoWorker,
      [&](int, std::int64_t i, std::int64_t begin, std::int64_t end) {
        std::fill_n(sums_of(i), size, 0.0);
        tallies[i] = run(begin, end, sums_of(i));
      },
      [&](std::int64_t first, std::int64_t last) {
        for (std::int64_t i = first; i < last; ++i) tally.add(tallies[i]);
        first = std::max<std::int64_t>(first, 1);
        if (!merge && first < last) add_chunks(first, last);
        for (std::int64_t i = first; merge && i < last; ++i) merge(sums.get(), sums_of(i));
      });
  return sums;
}

}  // namespace fusedloss
