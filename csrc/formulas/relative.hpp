// Errors relative to the size of the target, as scikit-learn's metrics define them.
#pragma once

#include "formulas/formula.hpp"
#include "simd/log.hpp"

namespace fusedloss {

template <class V> struct SquaredLogError : Formula {
  static constexpr int cost = 5;
  static constexpr bool squares = true;

  FL_INLINE explicit SquaredLogError(Parameters) {}

  // log1p(z) - log1p(y) is taken as one logarithm, of the ratio, so close values do not cancel.
  FL_INLINE Terms<V> operator()(const V& y, const V& z) const {
    const V difference = z - y;
    const V larger = 1.0 + max(y, z), smaller = 1.0 + min(y, z);
    const V size = log_parts(larger, smaller, abs(difference)).log();
    const V error = times_sign(size, difference);
    const V inverse = reciprocal(1.0 + z);
    const V value = trust_if((smaller > 0.0) & (larger <= kLogRange<V>), size * size);
    return {trust_if_finite(difference, value), (error + error) * inverse,
            (fnma(error, 2.0, 2.0) * inverse) / (1.0 + z)};
  }
};

template <class V> struct AbsolutePercentageError : Formula {
  static constexpr int cost = 2;

  FL_INLINE explicit AbsolutePercentageError(Parameters) {}

  FL_INLINE Terms<V> operator()(const V& y, const V& z) const {
    constexpr double smallest_divisor = 0x1p-52;  // float64's eps, whatever the type
    const V r = z - y;
    const V inverse = reciprocal(max(abs(y), smallest_divisor));
    return {trust_if(inverse >= V::tiny(), abs(r) * inverse), sign_times(r, inverse), 0.0};
  }
};

#define FL_RELATIVE(X) X(SquaredLogError) X(AbsolutePercentageError)

}  // namespace fusedloss
