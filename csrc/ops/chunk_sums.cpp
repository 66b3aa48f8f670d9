#include "ops/chunk_sums.hpp"

#include <algorithm>

#include "kernels/products.hpp"
#include "runtime/float_mode.hpp"

namespace fusedloss {

Buffer<double> sum_chunks(std::int64_t rows, std::int64_t unit, std::int64_t size, double work,
                          const std::function<Tally(std::int64_t, std::int64_t, double*)>& run,
                          Tally& tally, const std::function<void(double*, const double*)>& merge) {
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
  for (std::int64_t i = 1; i < chunks && merge; ++i) merge(sums.get(), &sums[i * step]);
  if (merge) return sums;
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

}  // namespace fusedloss
