// A column of integers that puts rows into slots.
#pragma once

#include <algorithm>

#include "arrays/operand.hpp"
#include "runtime/interrupts.hpp"

namespace fusedloss {

struct Key {
  View values;
  KeyRange range;
};

// A key's range may be a guess. Python then finds the true one, and calls again.
struct KeyOutOfRange : std::exception {};

class KeyReader {
 public:
  KeyReader(const Key& key, const Target& target)
      : values(key.values, Traversal(key.values), target),
        range_(key.range),
        kernels_(target.moments) {}

  // See KeyAdder. Throws KeyOutOfRange.
  void add_to(std::int32_t* slot, bool is_first, std::int64_t begin, std::int64_t count) const {
    note_work(count);
    if (!try_to_add(slot, is_first, begin, count)) throw KeyOutOfRange();
  }

  const Operand values;

 private:
  bool try_to_add(std::int32_t* slot, bool is_first, std::int64_t begin, std::int64_t count) const {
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

  KeyRange range_;
  const MomentKernels& kernels_;
};

}  // namespace fusedloss
