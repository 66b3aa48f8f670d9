// Penalties on coefficients z. They ignore the target.
#pragma once

#include "formulas/residual.hpp"

namespace fusedloss {

// The parameters are the strengths of |z| and of z^2 / 2.
template <class V> struct ElasticNet : Formula {
  static constexpr int parameter_count = 2;
  static constexpr int most_order = 1;
  V l1, l2;

  FL_INLINE explicit ElasticNet(Parameters p) : l1(p[0]), l2(p[1]) {}

  FL_INLINE Terms<V> operator()(const V&, const V& z) const {
    const V size = abs(z);
    return {fma(0.5 * l2, size, l1) * size, fma(l2, z, sign_times(z, l1)), l2};
  }
};

// The proximal step of that penalty.
template <class V> struct Shrinkage : Function {
  static constexpr int parameter_count = 2;
  V l1, divisor;

  FL_INLINE explicit Shrinkage(Parameters p) : l1(p[0]), divisor(1 + p[1]) {}

  FL_INLINE Terms<V> operator()(const V&, const V& z) const {
    return {beyond_tube(z, l1) / divisor, 0.0, 0.0};
  }
};

#define FL_PENALTIES(X) X(ElasticNet) X(Shrinkage)

}  // namespace fusedloss
