// Integers that are their own key.
#pragma once

#include <optional>

#include "arrays/ends.hpp"

namespace fusedloss {

// Nothing if they span more than `most_ranks`, or if float64 could round them.
inline std::optional<KeyRange> range_of(const View& integers, std::int64_t most_ranks) {
  const auto [lowest, highest] = find_ends(integers);
  const double size = highest - lowest + 1;
  if (size > std::min<double>(most_ranks, INT32_MAX) || std::max(-lowest, highest) > 0x1p52)
    return {};
  return KeyRange{std::int64_t(lowest), std::int32_t(size), std::int32_t(size), nullptr};
}

}  // namespace fusedloss
