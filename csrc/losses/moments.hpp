// Formulas whose weighted sums are the moments of z about a centre. They ignore the target.
#pragma once

#include "losses/formula.hpp"
#include "losses/root_mean_square.hpp"
#include "simd/pair.hpp"

namespace fusedloss {

template <class V> struct One : Formula {
  FL_INLINE explicit One(Parameters) {}

  FL_INLINE Terms<V> operator()(const V&, const V&) const { return {1.0, 0.0, 0.0}; }
};

// The centre is the sum of the two parameters, which may have more digits than V.
template <class V> struct Deviation : Formula {
  Pair<V> centre;

  FL_INLINE explicit Deviation(Parameters p) : centre(pair_constant<V>(p.first, p.second)) {}

  FL_INLINE Terms<V> operator()(const V&, const V& z) const {
    return {(z - centre.high) - centre.low, 1.0, 0.0};
  }
};

template <class V> struct FullRangeSquaredDeviation : Deviation<V> {
  static constexpr bool is_root_of_mean = true;
  using Deviation<V>::Deviation;

  FL_INLINE Terms<V> operator()(const V& y, const V& z) const {
    return FullRangeSquare<V>({}).of_residual(Deviation<V>::operator()(y, z).value);
  }
};

}  // namespace fusedloss
