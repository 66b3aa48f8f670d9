// Exponentials: x = n ln 2 + r, and exp x = 2^n (1 + expm1 r).
#pragma once

#include <type_traits>

#include "simd/pair.hpp"
#include "simd/polynomial.hpp"

namespace fusedloss {

// Inside this range a Pack's exponential is a normal number, with room for a few more factors.
template <class V> constexpr double kExpRange = kIsSingle<V> ? 80 : 700;

// exp x 2^lift = scale (1 + linear + rest), where rest is about linear^2 / 2.
template <class V> struct ExpParts {
  V scale;
  V linear;
  V linear_low;  // what rounding took from `linear`
  V rest_series;

  FL_INLINE V excess() const { return fma(linear * linear, rest_series, linear); }
  FL_INLINE V rest() const { return fma(linear, fma(linear, rest_series, linear_low), linear_low); }

  FL_INLINE V exp() const {
    if constexpr (V::has_fma) return fma(excess(), scale, scale);
    return (1.0 + excess()) * scale;
  }
  FL_INLINE V expm1() const { return fma(excess(), scale, scale - 1.0); }

  // The pairs are good to a tenth of an eps.
  FL_INLINE Pair<V> exp_pair() const {
    const Pair<V> head = ordered_sum<V>(1.0, linear);
    const Pair<V> sum = ordered_sum(head.high, head.low + rest());
    return {sum.high * scale, sum.low * scale};
  }
  // Here `low` holds the whole second-order term, so that a caller can cancel the first.
  FL_INLINE Pair<V> expm1_pair() const {
    const Pair<V> head = ordered_sum(scale - 1.0, scale * linear);
    return {head.high, fma(scale, rest(), head.low)};
  }
};

// For a Pack, x must not exceed kExpRange. A result below the smallest normal number may become 0;
// Lift keeps such a result for a caller that will multiply it by something large. X is V or
// Pair<V>. A caller that trusts no x below -kExpRange either can say that it IsBounded.
template <class V, int Lift = 0, bool IsBounded = false, class X>
FL_INLINE ExpParts<V> exp_parts(const X& x) {
  constexpr bool is_pair = std::is_same_v<X, Pair<V>>;
  const V given = high_part<V>(x);
  V limited, n;
  if constexpr (V::unbounded) {
    limited = limit_exp_argument(given);
  } else if constexpr (IsBounded) {
    limited = given;
  } else {
    limited = max(given, -((kIsSingle<V> ? 127 : 1023) + Lift) * kLn2);
  }
  const V scale = nearest_power(limited, 1 / kLn2, Lift, n);
  const V exact = fnma(n, kLn2High<V>, limited);
  if constexpr (is_pair) {
    const V low = V::unbounded ? keep(limited == given, x.low) : x.low;
    const Pair<V> linear = ordered_sum(exact, fnma(n, kLn2Low<V>, low));
    return {scale, linear.high, linear.low, polynomial<Expm1Series>(linear.high)};
  } else {
    const V linear = fnma(n, kLn2Low<V>, exact);
    return {scale, linear, fnma(n, kLn2Low<V>, exact - linear), polynomial<Expm1Series>(linear)};
  }
}

// exp x, within an eps. Where a table of powers fits in registers, a shorter series does.
template <class V, bool IsBounded = false, class X> FL_INLINE V exponential(const X& x) {
  if constexpr (V::has_power_table) {
    V n;
    const V limited = IsBounded ? high_part<V>(x) : max(high_part<V>(x), -2000.0);
    const V step = nearest_step(limited, 1 / kLn2, n);
    V r = fnma(n, kLn2Low<V>, fnma(n, kLn2High<V>, limited));
    if constexpr (std::is_same_v<X, Pair<V>>) r = r + x.low;
    return times_whole_power(fma(step * r, fma(polynomial<StepExpm1Series>(r), r, 1.0), step), n);
  } else {
    return exp_parts<V, 0, IsBounded>(x).exp();
  }
}

template <class V, class X> FL_INLINE V bounded_exponential(const X& x) {
  return exponential<V, true>(x);
}

}  // namespace fusedloss
