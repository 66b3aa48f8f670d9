// The two passes of the root mean squared error R, which is a cost and not a sum of losses.
#pragma once

#include "formulas/formula.hpp"
#include "simd/polynomial.hpp"

namespace fusedloss {

// r^2, but distrusted where it could underflow, since the root makes such squares count.
template <class V> struct FullRangeSquare : ResidualLoss<FullRangeSquare<V>> {
  static constexpr OfMean of_mean = OfMean::kRoot;
  static constexpr int most_order = 0;

  FL_INLINE explicit FullRangeSquare(Parameters) {}

  FL_INLINE Terms<V> of_residual(const V& r) const {
    const V square = r * r;
    return {trust_if((square > (kIsSingle<V> ? 0x1p-80 : 0x1p-800)) | (r == 0.0), square), 0.0,
            0.0};
  }
};

// With a the element's share of the weight, the gradient is g = a r / R and the Hessian is
// (a - g^2) / R. The parameters are the fraction and the binary exponent of 1 / R, or 0 at R = 0.
template <class V> struct RootMeanSquareSlope : ResidualLoss<RootMeanSquareSlope<V>> {
  static constexpr int parameter_count = 2;
  V inverse_root;

  FL_INLINE explicit RootMeanSquareSlope(Parameters p) {
    V exponent;
    inverse_root = p[0] * nearest_power(V(p[1]), 1.0, 0, exponent);
  }

  FL_INLINE Terms<V> of_residual(const V& r) const {
    const V ratio = r * inverse_root;
    return {ratio, ratio, 0.0};
  }

  FL_INLINE Terms<V> with_share(const Terms<V>& terms, const V& share) const {
    const V grad = terms.grad * share;
    return {terms.value, grad, max(fnma(grad, grad, share), 0.0) * inverse_root};
  }
};

#define FL_ROOT_MEAN_SQUARE(X) X(FullRangeSquare) X(RootMeanSquareSlope)

}  // namespace fusedloss
