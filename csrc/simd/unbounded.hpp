// Unbounded: a double's digits with an exponent that neither overflows nor underflows. A formula
// run on it is right for any input, slowly. Infinity is the number 2^(2^20), so limits such as
// 0 x inf and exp(z) - y z come out of plain arithmetic. There is no NaN: check the input first.
// See simd/pack.hpp for what each operation means.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>

namespace fusedloss {

class Unbounded {
  using V = Unbounded;

 public:
  using Mask = bool;
  using Scalar = double;
  static constexpr bool unbounded = true;
  static constexpr bool has_fma = false, has_power_table = false;
  static constexpr int root_seed_bits = 52;

  Unbounded() = default;
  Unbounded(double x) : Unbounded(std::isinf(x) ? V(x > 0 ? 1 : -1, kInfinite) : V(x, 0)) {}

  // x 2^exponent, for finite x.
  Unbounded(double x, std::int64_t exponent) {
    if (x == 0) return;
    if (std::abs(x) < 0x1p-1022) {
      x *= 0x1p64;
      exponent -= 64;
    }
    const std::uint64_t bits = to_bits(x);
    fraction_ = from_bits((bits & ~kExponentField) | to_bits(1.0));
    exponent_ = exponent + std::int64_t((bits & kExponentField) >> 52) - 1023;
  }

  explicit operator double() const {
    if (std::abs(exponent_) < 1023)
      return fraction_ * from_bits(std::uint64_t(1023 + exponent_) << 52);
    return std::ldexp(fraction_, int(std::clamp<std::int64_t>(exponent_, -2000, 2000)));
  }

  // The number is fraction() 2^exponent(), where 1 <= |fraction()| < 2 unless it is 0.
  double fraction() const { return fraction_; }
  std::int64_t exponent() const { return exponent_; }
  static V tiny() { return V(1, -kInfinite); }

  friend V operator+(V a, V b) {
    if (a.exponent_ < b.exponent_) std::swap(a, b);
    const std::int64_t gap = a.exponent_ - b.exponent_;
    if (gap > 64) return a;
    return V(a.fraction_ + b.fraction_ * from_bits(std::uint64_t(1023 - gap) << 52), a.exponent_);
  }
  friend V operator-(V a) {
    a.fraction_ = 0.0 - a.fraction_;
    return a;
  }
  friend V operator-(V a, V b) { return a + -b; }
  friend V operator*(V a, V b) { return V(a.fraction_ * b.fraction_, a.exponent_ + b.exponent_); }
  friend V operator/(V a, V b) {
    if (b.fraction_ == 0) b = tiny();
    return V(a.fraction_ / b.fraction_, a.exponent_ - b.exponent_);
  }
  friend V fma(V a, V b, V c) { return a * b + c; }
  friend V fnma(V a, V b, V c) { return c - a * b; }
  friend V abs(V a) { return times_sign(a, a); }
  friend V min(V a, V b) { return a < b ? a : b; }
  friend V max(V a, V b) { return a < b ? b : a; }

  friend V sqrt(V a) {
    const std::int64_t odd = a.exponent_ & 1;
    return V(std::sqrt(a.fraction_ * double(1 + odd)), (a.exponent_ - odd) / 2);
  }

  friend bool operator<(V a, V b) { return (a - b).fraction_ < 0; }
  friend bool operator>(V a, V b) { return b < a; }
  friend bool operator<=(V a, V b) { return !(b < a); }
  friend bool operator>=(V a, V b) { return !(a < b); }
  friend bool operator==(V a, V b) { return (a - b).fraction_ == 0; }
  friend bool operator!=(V a, V b) { return !(a == b); }

  friend V select(bool mask, V if_set, V if_clear) { return mask ? if_set : if_clear; }
  friend V keep(bool mask, V x) { return mask ? x : V(); }
  friend V add_if(bool mask, V base, V x) { return mask ? base + x : base; }
  friend V times_sign(V x, V sign) { return sign.fraction_ < 0 ? -x : x; }
  friend V trust_if(bool, V x) { return x; }
  friend V trust_if_finite(V, V x) { return x; }

  friend V nearest_integer(V x) { return x.exponent_ < 52 ? V(std::nearbyint(double(x))) : x; }

  friend V high_half(V x) {
    x.fraction_ = from_bits(to_bits(x.fraction_) & (~std::uint64_t(0) << 27));
    return x;
  }

  friend V reciprocal(V x) { return 1.0 / x; }
  friend V inverse_root_seed(V x) { return 1.0 / sqrt(x); }

  friend V nearest_power(V x, double factor, int lift, V& n) {
    const double nearest = std::nearbyint(double(x) * factor);
    n = nearest;
    return V(1, std::int64_t(nearest) + lift);
  }

  friend V raise_to_binade(V high, V low, V& k) {
    if (low.fraction_ == 0) low = tiny();
    const std::int64_t gap = high.exponent_ - low.exponent_ - (high.fraction_ < low.fraction_);
    k = double(gap);
    return V(low.fraction_, low.exponent_ + gap);
  }

  // An argument for exp that fits the exponent. It still grows with |x|, so of two exponentials
  // that both overflow the larger one wins.
  friend V limit_exp_argument(V x) {
    if (x.exponent_ < 40) return x;
    const double log2_x = double(x.exponent_) + std::log2(std::abs(x.fraction_));
    return times_sign(0x1p40 + 0x1p20 * log2_x, x);
  }

  // The logarithm of infinity is infinite too, though smaller than any power of it that we take.
  friend V widen_infinite_log(V log2_x) {
    return log2_x > double(kInfinite / 2) ? V(1, kInfinite / 8) : log2_x;
  }

 private:
  static constexpr std::int64_t kInfinite = 1 << 20;
  static constexpr std::uint64_t kExponentField = std::uint64_t(0x7ff) << 52;

  static std::uint64_t to_bits(double x) {
    std::uint64_t bits;
    std::memcpy(&bits, &x, sizeof bits);
    return bits;
  }
  static double from_bits(std::uint64_t bits) {
    double x;
    std::memcpy(&x, &bits, sizeof x);
    return x;
  }

  double fraction_ = 0;
  std::int64_t exponent_ = -(std::int64_t(1) << 60);  // zero sorts below every other number
};

inline bool any(bool mask) { return mask; }

}  // namespace fusedloss
