// Logarithms of ratios: a / b = 2^k m with 1 <= m < 2, and log m = 2 atanh(u / 2), where
// u = 2 (m - 1) / (m + 1). The ratio itself is never rounded, so a result near 0 keeps its digits.
#pragma once

#include "simd/pair.hpp"
#include "simd/polynomial.hpp"

namespace fusedloss {

// A Pack's arguments lie between 1 / kLogRange and kLogRange, or the smaller one is V::tiny().
template <class V> constexpr double kLogRange = kIsSingle<V> ? 0x1p100 : 0x1p900;

// 2 atanh(u / 2) - u, for |u| <= 2/3.
template <class V> FL_INLINE V atanh_rest(const V& u) {
  const V square = u * u;
  return (u * square) * polynomial<AtanhSeries>(square);
}

// 2 atanh(u / 2), with the small terms gathered in `low`.
template <class V> FL_INLINE Pair<V> atanh_pair(const Pair<V>& u) {
  const V slope = fma(u.high * u.high, 0.28, 1.0);  // 1 / (1 - u^2 / 4), closely enough
  return {u.high, fma(u.low, slope, atanh_rest(u.high))};
}

// log(larger / smaller) = k ln 2 + u + rest, and no term is negative.
template <class V> struct LogParts {
  V k, u, rest;

  FL_INLINE V log() const { return fma(k, kLn2High<V>, u + fma(k, kLn2Low<V>, rest)); }
};

// `gap` is larger - smaller. It is used when the ratio is under 2, so it may come from the numbers
// that the arguments were rounded from.
template <class V>
FL_INLINE LogParts<V> log_parts(const V& larger, const V& smaller, const V& gap) {
  V k;
  const V raised = raise_to_binade(larger, smaller, k);
  const V numerator = select(k == 0.0, gap, larger - raised);
  const V u = numerator / fma(numerator, 0.5, raised);
  if constexpr (V::unbounded) k = widen_infinite_log(k);
  return {k, u, atanh_rest(u)};
}

// log(a / b) to a tenth of an eps, absolute, and near 0 also relative.
template <class V> FL_INLINE Pair<V> log_pair(const V& a, const V& b) {
  const V larger = max(a, b);
  V k;
  const V raised = raise_to_binade(larger, min(a, b), k);
  const V gap = larger - raised;
  const Pair<V> middle = ordered_sum(raised, 0.5 * gap);
  const Pair<V> series = atanh_pair(quotient<V>({gap, -0.0}, middle, 1.0 / middle.high));
  const Pair<V> head = ordered_sum(k * kLn2High<V>, series.high);
  const Pair<V> sum = ordered_sum(head.high, head.low + fma(k, kLn2Low<V>, series.low));
  const V sign = a - b;
  return {times_sign(sum.high, sign), times_sign(sum.low, sign)};
}

}  // namespace fusedloss
