// Tracks which codings every binary label seen so far fits, mostly by bit operations, which are
// cheaper than comparisons.
#pragma once

#include "kernels/pointwise.hpp"
#include "simd/pack.hpp"

namespace fusedloss::FL_TARGET {

template <class T, Labels kind> class LabelCheck {
 public:
  using Part = Register<T>;

  FL_INLINE void note(const Pack<T>& y) {
    if constexpr (kind == Labels::kSoft) {
      lowest_ = lanes::min(
          lowest_, y.fold([](Part a, Part b) FL_INLINE_LAMBDA { return lanes::min(a, b); }));
      highest_ = lanes::max(
          highest_, y.fold([](Part a, Part b) FL_INLINE_LAMBDA { return lanes::max(a, b); }));
      for (const auto& part : y.part) in_all_ &= to_bits(part);
    }
    if constexpr (kind == Labels::kHard) {
      for (const auto& part : fnma(y, y, y).part) off_zero_one_ |= to_bits(part);
      for (const auto& part : y.part) off_one_ |= to_bits(part) ^ one();
    }
  }

  FL_INLINE unsigned codings() const {
    if constexpr (kind == Labels::kNone) return kEitherCoding;
    if constexpr (kind == Labels::kSoft) {
      // Of the numbers from -1 to 1, only the ends have every bit of 1. A NaN passes, to be found.
      const auto reaches = [&](T low) {
        return !lanes::any((lowest_ < Part(low)) | (Part(T(1)) < highest_));
      };
      return kZeroOne * reaches(0) | kPlusMinus * (reaches(-1) && lanes::all(in_all_ == one()));
    }
    // y - y^2 may be flushed to 0 for a subnormal y, but its fraction then differs from that of 1.
    const auto is_clear = [](Word bits) { return lanes::all(bits == Word(0)); };
    constexpr int sign_and_exponent = 8 * sizeof(T) + 1 - std::numeric_limits<T>::digits;
    return kZeroOne * is_clear(off_zero_one_ << 1 | off_one_ << sign_and_exponent) |
           kPlusMinus * is_clear(off_one_ << 1);
  }

 private:
  using Word = Register<Bits<T>>;
  static FL_INLINE Word one() { return to_bits(Part(T(1))); }
  Part lowest_{T(1)}, highest_{T(0)};
  Word in_all_ = one(), off_zero_one_{Bits<T>(0)}, off_one_{Bits<T>(0)};
};

}  // namespace fusedloss::FL_TARGET
