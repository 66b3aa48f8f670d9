// Pack<T>: several registers that act as one number. It is the fast one of the two number types
// that formulas are written for; simd/unbounded.hpp has the other, with the same operations.
#pragma once

#include <limits>
#include <utility>

#include "simd/coefficients.hpp"
#include "simd/target.hpp"

namespace fusedloss::FL_TARGET {

template <class T, class Indices> struct Counting;
template <class T, std::size_t... I> struct Counting<T, std::index_sequence<I...>> {
  static constexpr T numbers[] = {T(I)...};
};

template <class T, class Indices> struct PackMask;
template <class T, class Indices> struct BasicPack;
template <class T> using Pack = BasicPack<T, std::make_index_sequence<kRegistersPerPack>>;

template <class T, std::size_t... I> struct PackMask<T, std::index_sequence<I...>> {
  using M = PackMask;
  RegisterMask<T> part[sizeof...(I)];

  friend FL_INLINE M operator&(const M& a, const M& b) { return {{(a.part[I] & b.part[I])...}}; }
  friend FL_INLINE M operator|(const M& a, const M& b) { return {{(a.part[I] | b.part[I])...}}; }
  friend FL_INLINE bool any(const M& a) { return lanes::any((a.part[I] | ...)); }
  FL_INLINE RegisterMask<T> in_every_register() const { return (part[I] & ...); }
};

template <class T, std::size_t... I> struct BasicPack<T, std::index_sequence<I...>> {
  using V = BasicPack;
  using Mask = PackMask<T, std::index_sequence<I...>>;
  using Scalar = T;
  using Part = Register<T>;
  static constexpr bool unbounded = false;
  static constexpr bool has_fma = kHasFma, has_power_table = kHasPowerTable;
  static constexpr int root_seed_bits = kRootSeedBits;
  static constexpr std::size_t size = Part::size * sizeof...(I);

  Part part[sizeof...(I)];

  BasicPack() = default;
  // Spelled out because GCC copies a trivial struct of this size through memory, in halves.
  FL_INLINE BasicPack(const V& other) : part{other.part[I]...} {}
  FL_INLINE V& operator=(const V& other) { return ((part[I] = other.part[I]), ..., *this); }
  FL_INLINE BasicPack(double x) : part{(void(I), Part(T(x)))...} {}
  FL_INLINE explicit BasicPack(decltype(void(I), Part())... parts) : part{parts...} {}

  static FL_INLINE V tiny() { return kSmallestNormal; }
  static FL_INLINE V load(const T* from) {
    return V(Part::load_unaligned(from + I * Part::size)...);
  }
  FL_INLINE void store(T* to) const { (part[I].store_unaligned(to + I * Part::size), ...); }
  FL_INLINE void stream_to(T* to) const { (stream(part[I], to + I * Part::size), ...); }

  // Asks for the pack `bytes` past `base`. The address need not be valid.
  static FL_INLINE void prefetch_at(const void* base, std::size_t bytes) {
    const auto address = reinterpret_cast<std::uintptr_t>(base) + bytes;
    for (std::size_t line = 0; line < size * sizeof(T); line += 64) prefetch(address + line);
  }
  static FL_INLINE void prefetch_ahead(const T* at) { prefetch_at(at, kPrefetchBytes); }

  // 0, 1, 2...
  static FL_INLINE V lane_numbers() {
    return load(Counting<T, std::make_index_sequence<size>>::numbers);
  }

  FL_INLINE T largest() const {
    Part most = part[0];
    ((most = lanes::max(most, part[I])), ...);
    return lanes::reduce_max(most);
  }

  // The registers joined pairwise.
  template <class Join> FL_INLINE Part fold(const Join& join) const {
    static_assert(sizeof...(I) == 4 || sizeof...(I) <= 2);
    if constexpr (sizeof...(I) == 4) return join(join(part[0], part[1]), join(part[2], part[3]));
    if constexpr (sizeof...(I) == 2) return join(part[0], part[1]);
    return part[0];
  }
  FL_INLINE Part fold() const {
    return fold([](Part a, Part b) FL_INLINE_LAMBDA { return a + b; });
  }

  friend FL_INLINE V operator+(const V& a, const V& b) { return V((a.part[I] + b.part[I])...); }
  friend FL_INLINE V operator-(const V& a, const V& b) { return V((a.part[I] - b.part[I])...); }
  friend FL_INLINE V operator*(const V& a, const V& b) { return V((a.part[I] * b.part[I])...); }
  friend FL_INLINE V operator/(const V& a, const V& b) { return V((a.part[I] / b.part[I])...); }
  friend FL_INLINE V operator-(const V& a) { return V((a.part[I] ^ Part(T(-0.0)))...); }
  friend FL_INLINE V abs(const V& a) { return V(lanes::abs(a.part[I])...); }
  // Both keep a NaN in `a`, and may lose one in `b`.
  friend FL_INLINE V min(const V& a, const V& b) { return V(lanes::min(a.part[I], b.part[I])...); }
  friend FL_INLINE V max(const V& a, const V& b) { return V(lanes::max(a.part[I], b.part[I])...); }

  // a b + c, c - a b and a b - c, rounded once if has_fma.
  friend FL_INLINE V fma(const V& a, const V& b, const V& c) {
    if constexpr (!has_fma) return a * b + c;
    return V(lanes::fma(a.part[I], b.part[I], c.part[I])...);
  }
  friend FL_INLINE V fnma(const V& a, const V& b, const V& c) {
    return V(negated_fma(a.part[I], b.part[I], c.part[I])...);
  }
  friend FL_INLINE V fms(const V& a, const V& b, const V& c) {
    return V(subtracting_fma(a.part[I], b.part[I], c.part[I])...);
  }

  friend FL_INLINE Mask operator<(const V& a, const V& b) { return {{(a.part[I] < b.part[I])...}}; }
  friend FL_INLINE Mask operator>(const V& a, const V& b) { return b < a; }
  friend FL_INLINE Mask operator<=(const V& a, const V& b) {
    return {{(a.part[I] <= b.part[I])...}};
  }
  friend FL_INLINE Mask operator>=(const V& a, const V& b) { return b <= a; }
  friend FL_INLINE Mask operator==(const V& a, const V& b) {
    return {{(a.part[I] == b.part[I])...}};
  }
  friend FL_INLINE Mask operator!=(const V& a, const V& b) {
    return {{(a.part[I] != b.part[I])...}};
  }

  friend FL_INLINE V select(const Mask& mask, const V& if_set, const V& if_clear) {
    return V(lanes::select(mask.part[I], if_set.part[I], if_clear.part[I])...);
  }
  // x where the mask is set, else 0.
  friend FL_INLINE V keep(const Mask& mask, const V& x) {
    return V(keep_lanes(mask.part[I], x.part[I])...);
  }
  // base + x where the mask is set, else base.
  friend FL_INLINE V add_if(const Mask& mask, const V& base, const V& x) {
    return V(add_lanes(mask.part[I], base.part[I], x.part[I])...);
  }
  // x, negated where the sign bit of `sign` is set.
  friend FL_INLINE V times_sign(const V& x, const V& sign) {
    return V((x.part[I] ^ (sign.part[I] & Part(T(-0.0))))...);
  }

  // x where the mask is set, else NaN, which has the element checked and redone unbounded.
  friend FL_INLINE V trust_if(const Mask& mask, const V& x) { return select(mask, x, V(kNan)); }
  friend FL_INLINE V trust_if_finite(const V& tested, const V& x) { return fma(tested, 0.0, x); }

  // For x >= 0.
  friend FL_INLINE V nearest_integer(const V& x) {
    return select(x < kUnitsPlace, (x + kUnitsPlace) - kUnitsPlace, x);
  }

  // The leading half of x's digits, whose products are exact.
  friend FL_INLINE V high_half(const V& x) {
    constexpr Bits<T> kept = ~Bits<T>(0) << (kFractionBits / 2 + 1);
    return V((x.part[I] & from_bits<T>(Word(kept)))...);
  }

  // 1 / x to about half an ulp, for normal x, by whatever leaves the divider freest.
  friend FL_INLINE V reciprocal(const V& x) {
    if constexpr (kHasReciprocalSeed) {
      const V seed(reciprocal_seed(x.part[I])...);
      const V e = fnma(x, seed, 1.0);
      return fma(seed, sizeof(T) == 4 ? e : fma(fma(e, e, e), e, e), seed);
    } else {
      return 1.0 / x;
    }
  }

  friend FL_INLINE V inverse_root_seed(const V& x) { return V(root_seed(x.part[I])...); }

  // Sets n to the integer nearest x factor and returns 2^(n + lift). One past either end of the
  // exponent range gives 0 or infinity; the caller keeps it from going further.
  friend FL_INLINE V nearest_power(const V& x, double factor, int lift, V& n) {
    const V shifter = 1.5 * kUnitsPlace + kBias + lift;
    const V shifted = fma(x, factor, shifter);
    n = shifted - shifter;
    return V(from_bits<T>(to_bits(shifted.part[I]) << kFractionBits)...);
  }

  // With a table of powers: sets n to the multiple of its step nearest x factor, and returns
  // 2^(n - floor n), which times_whole_power turns into 2^n.
  friend FL_INLINE V nearest_step(const V& x, double factor, V& n) {
    const V shifter = 1.5 * kUnitsPlace / Powers<T>::count;
    const V shifted = fma(x, factor, shifter);
    n = shifted - shifter;
    return V(look_up(Powers<T>::values, shifted.part[I])...);
  }
  friend FL_INLINE V times_whole_power(const V& x, const V& n) {
    return V(scale_lanes(x.part[I], n.part[I])...);
  }

  // For normal high >= low > 0, sets k so that 1 <= high / (low 2^k) < 2 and returns low 2^k.
  friend FL_INLINE V raise_to_binade(const V& high, const V& low, V& k) {
    constexpr Bits<T> exponent_field = ~Bits<T>(0) << kFractionBits;
    const Word gap[] = {((to_bits(high.part[I]) - to_bits(low.part[I])) & Word(exponent_field))...};
    k = V((from_bits<T>(gap[I] >> kFractionBits) | Part(T(kUnitsPlace)))...) - kUnitsPlace;
    return V(from_bits<T>(to_bits(low.part[I]) + gap[I])...);
  }

 private:
  using Word = Register<Bits<T>>;
  static constexpr int kFractionBits = std::numeric_limits<T>::digits - 1;
  static constexpr int kBias = std::numeric_limits<T>::max_exponent - 1;
  static constexpr double kUnitsPlace = double(Bits<T>(1) << kFractionBits);  // where one ulp is 1
  static constexpr double kSmallestNormal = std::numeric_limits<T>::min();
  static constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
};

}  // namespace fusedloss::FL_TARGET
