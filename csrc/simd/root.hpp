// Square roots by multiplication, which leaves the slow divider free for a formula's one quotient.
#pragma once

#include "simd/pair.hpp"
#include "simd/polynomial.hpp"

namespace fusedloss {

// With e = 1 - x r^2, 1 / sqrt(x) = r (1 + e/2 + 3e^2/8 + 5e^3/16 + ...). Order terms multiply the
// correct bits by Order + 1.
template <int Order, class V> FL_INLINE V refine_inverse_root(const V& x, const V& r) {
  const V e = fnma(x * r, r, 1.0);
  V series = 0.5;
  if constexpr (Order == 2) series = fma(e, 0.375, 0.5);
  if constexpr (Order == 3) series = fma(e, fma(e, 0.3125, 0.375), 0.5);
  return fma(r * e, series, r);
}

// 1 / sqrt(x) within an eps, for normal x > 0.
template <class V> FL_INLINE V inverse_root(const V& x) {
  V r = inverse_root_seed(x);
  if constexpr (V::root_seed_bits < 14) r = refine_inverse_root<3>(x, r);
  return refine_inverse_root<(kIsSingle<V> ? 1 : 3)>(x, r);
}

// sqrt(x), given inverse_root(x).
template <class V> FL_INLINE Pair<V> root_pair(const V& x, const V& inverse) {
  const V root = x * inverse;
  return {root, residue(x, root, root) * (0.5 * inverse)};
}

}  // namespace fusedloss
