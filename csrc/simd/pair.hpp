// Numbers held as high + low, for the few steps whose rounding a later step would magnify.
#pragma once

#include "simd/inline.hpp"

namespace fusedloss {

template <class V> struct Pair {
  V high, low;

  FL_INLINE V rounded() const { return high + low; }
};

template <class V> FL_INLINE V high_part(const V& x) { return x; }
template <class V> FL_INLINE V high_part(const Pair<V>& x) { return x.high; }

// Exact if |larger| >= |smaller| or larger is 0 (Dekker 1971).
template <class V> FL_INLINE Pair<V> ordered_sum(const V& larger, const V& smaller) {
  const V sum = larger + smaller;
  return {sum, (larger - sum) + smaller};
}

// Exact in either order (Knuth).
template <class V> FL_INLINE Pair<V> exact_sum(const V& a, const V& b) {
  const V sum = a + b;
  const V b_part = sum - a;
  return {sum, (a - (sum - b_part)) + (b - b_part)};
}

template <class V> FL_INLINE void accumulate(Pair<V>& sum, const V& term) {
  const Pair<V> next = exact_sum(sum.high, term);
  sum = {next.high, sum.low + next.low};
}

// c - a b with no rounding of the product, for c close to a b.
template <class V> FL_INLINE V residue(const V& c, const V& a, const V& b) {
  if constexpr (V::has_fma) {
    return fnma(a, b, c);
  } else {
    const V a_high = high_half(a), a_low = a - a_high;
    const V b_high = high_half(b), b_low = b - b_high;
    return (((c - a_high * b_high) - a_high * b_low) - a_low * b_high) - a_low * b_low;
  }
}

template <class V> FL_INLINE Pair<V> product(const V& a, const V& b) {
  const V rounded = a * b;
  if constexpr (V::has_fma) {
    return {rounded, fms(a, b, rounded)};
  } else {
    return {rounded, -residue(rounded, a, b)};
  }
}

template <class V> FL_INLINE Pair<V> product(const Pair<V>& a, const V& b) {
  const Pair<V> main = product(a.high, b);
  return {main.high, fma(a.low, b, main.low)};
}

template <class V> FL_INLINE Pair<V> product(const Pair<V>& a, const Pair<V>& b) {
  const Pair<V> main = product(a, b.high);
  return {main.high, fma(a.high, b.low, main.low)};
}

// `inverse` is 1 / denominator, to within a few eps.
template <class V>
FL_INLINE Pair<V> quotient(const Pair<V>& numerator, const Pair<V>& denominator, const V& inverse) {
  const V high = numerator.high * inverse;
  const V left = residue(numerator.high, high, denominator.high) + numerator.low;
  return {high, fnma(high, denominator.low, left) * inverse};
}

// The constant a + b, keeping the digits that V's precision would drop.
template <class V> FL_INLINE Pair<V> pair_constant(double a, double b = 0) {
  const double sum = a + b;
  const double b_part = sum - a;
  const double high = typename V::Scalar(sum);
  return {high, (sum - high) + ((a - (sum - b_part)) + (b - b_part))};
}

}  // namespace fusedloss
