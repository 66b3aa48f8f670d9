// A column of integers that puts rows into slots.
#pragma once

#include <algorithm>

#include "ops/operand.hpp"

namespace fusedloss {

struct Key {
  View values;
  KeyRange range;
};

inline std::pair<double, double> find_ends(const View& integers) {
  const Target& target = current_target();
  const Operand source(integers, Traversal(integers), target);
  constexpr std::int64_t kPiece = 1024;
  alignas(64) double piece[kPiece + kLargestPack];
  double ends[] = {HUGE_VAL, -HUGE_VAL};
  for (std::int64_t done = 0; done < integers.size(); done += kPiece) {
    const std::int64_t count = std::min(kPiece, integers.size() - done);
    source.copy_to(piece, done, count);
    std::fill_n(piece + count, kLargestPack, piece[0]);
    target.scans.cover(piece, count, ends);
  }
  return {ends[0], ends[1]};
}

class KeyReader {
 public:
  KeyReader(const Key& key, const Target& target)
      : values(key.values, Traversal(key.values), target),
        range_(key.range),
        kernels_(target.moments) {}

  // See KeyAdder.
  bool add_to(std::int32_t* slot, bool is_first, std::int64_t begin, std::int64_t count) const {
    if (const auto* key = values.direct_as<std::int32_t>(kInt32, begin))
      return kernels_.add_short_key(key, range_, is_first, slot, count);
    if (const auto* key = values.direct_as<std::int64_t>(kInt64, begin))
      return kernels_.add_long_key(key, range_, is_first, slot, count);
    // Python keeps ranges within what float64 counts exactly.
    constexpr std::int64_t kPiece = 256;
    double wide[kPiece];
    std::int32_t offsets[kPiece];
    const double lowest = double(range_.lowest), beyond = range_.extent;
    bool fits = true;
    for (std::int64_t done = 0; done < count; done += kPiece) {
      const std::int64_t part = std::min(kPiece, count - done);
      values.copy_to(wide, begin + done, part);
      for (std::int64_t i = 0; i < part; ++i)
        offsets[i] = std::int32_t(std::min(beyond, std::max(-1.0, wide[i] - lowest)));
      fits &= kernels_.add_short_key(offsets, {0, range_.extent, range_.size, range_.ranks},
                                     is_first, slot + done, part);
    }
    return fits;
  }

  const Operand values;

 private:
  KeyRange range_;
  const MomentKernels& kernels_;
};

}  // namespace fusedloss
