#include "criteria/votes.hpp"

#include <vector>

#include "ops/reduction.hpp"
#include "runtime/float_mode.hpp"

namespace fusedloss {

void vote_errors(const Key& labels, std::int64_t rows, std::int64_t neighbours,
                 const std::int32_t* truth, const double* weight, double* errors) {
  const KeyReader reader(labels, current_target());
  const std::int64_t height = std::max<std::int64_t>(2048 / neighbours, 1);
  const auto run = [&](std::int64_t begin, std::int64_t end, double* sums) {
    const FloatMode mode;
    std::vector<std::int32_t> ranks(height * neighbours);
    std::vector<std::uint32_t> counts(labels.range.size);
    for (; begin < end; begin += height) {
      const std::int64_t count = std::min(height, end - begin);
      reader.add_to(ranks.data(), true, begin * neighbours, count * neighbours);
      for (std::int64_t i = 0; i < count; ++i) {
        const std::int32_t* own = &ranks[i * neighbours];
        const std::uint32_t wanted = ~std::uint32_t(truth[begin + i]);
        const double cost[] = {0, weight ? weight[begin + i] : 1};
        std::uint64_t leader = 0;  // its votes, and then its rank inverted
        for (std::int64_t k = 0; k < neighbours; ++k) {
          leader = std::max(leader, std::uint64_t(++counts[own[k]]) << 32 | ~std::uint32_t(own[k]));
          sums[k] += cost[std::uint32_t(leader) != wanted];
        }
        for (std::int64_t k = 0; k < neighbours; ++k) counts[own[k]] = 0;
      }
    }
    return Tally();
  };
  Tally tally;
  std::copy_n(sum_chunks(rows, height, neighbours, 8.0 * rows * neighbours, run, tally).get(),
              neighbours, errors);
}

std::pair<double, double> rebalance(double* missed, const double* weight, std::int64_t rows) {
  const auto hit = [=](std::int64_t i) { return (weight ? weight[i] : 1) - missed[i]; };
  constexpr std::int64_t kLanes = 8;
  Tally tally;
  const Buffer<double> sums = sum_chunks(
      rows, kLanes, 2, 2.0 * rows,
      [&](std::int64_t begin, std::int64_t end, double* to) {
        const FloatMode mode;
        double wrong[kLanes] = {}, right[kLanes] = {};
        for (; begin + kLanes <= end; begin += kLanes) {
          for (std::int64_t k = 0; k < kLanes; ++k)
            wrong[k] += missed[begin + k], right[k] += hit(begin + k);
        }
        for (; begin < end; ++begin) wrong[0] += missed[begin], right[0] += hit(begin);
        for (std::int64_t k = 0; k < kLanes; ++k) to[0] += wrong[k], to[1] += right[k];
        return Tally();
      },
      tally);
  const double wrong = sums[0], right = sums[1], sides = wrong > 0 && right > 0 ? 2 : 1;
  run_ranges(rows, threads_for(2.0 * rows), [&](std::int64_t begin, std::int64_t end) {
    const FloatMode mode;
    const double of_wrong = wrong > 0 ? 1 / wrong / sides : 0,
                 of_right = right > 0 ? 1 / right / sides : 0;
    for (std::int64_t i = begin; i < end; ++i) missed[i] = missed[i] * of_wrong + hit(i) * of_right;
  });
  return {wrong, right};
}

}  // namespace fusedloss
