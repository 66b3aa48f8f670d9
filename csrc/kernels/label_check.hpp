// Tracks which codings every binary label seen so far fits, mostly by bit operations, which are
// cheaper than comparisons.
#pragma once

#include "kernels/pointwise.hpp"
#include "simd/pack.hpp"

namespace fusedloss::FL_TARGET {

template <class T, Labels kind> class LabelCheck {
 public:
  FL_INLINE void note(const Pack<T>& y) {
    if constexpr (kind == Labels::kSoft)
      in_range_ = in_range_ & ((y >= 0.0) & (y <= 1.0)).in_every_register();
    if constexpr (kind == Labels::kHard) {
      for (const auto& part : fnma(y, y, y).part) off_zero_one_ |= to_bits(part);
    }
    if constexpr (kind != Labels::kNone) {
      for (const auto& part : y.part) off_one_ |= to_bits(part) ^ to_bits(Register<T>(T(1)));
    }
  }

  // y - y^2 may be flushed to 0 for a subnormal y, but its fraction then differs from that of 1.
  FL_INLINE unsigned codings() const {
    if constexpr (kind == Labels::kNone) return kEitherCoding;
    const auto is_clear = [](Word bits) { return lanes::all(bits == Word(0)); };
    constexpr int sign_and_exponent = 8 * sizeof(T) + 1 - std::numeric_limits<T>::digits;
    const bool zero_one = kind == Labels::kSoft
                              ? lanes::all(in_range_)
                              : is_clear(off_zero_one_ << 1 | off_one_ << sign_and_exponent);
    return kZeroOne * zero_one | kPlusMinus * is_clear(off_one_ << 1);
  }

 private:
  using Word = Register<Bits<T>>;
  RegisterMask<T> in_range_{true};
  Word off_zero_one_{Bits<T>(0)}, off_one_{Bits<T>(0)};
};

}  // namespace fusedloss::FL_TARGET
