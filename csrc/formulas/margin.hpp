// Losses of a raw score z against a binary label, most of them through the margin m = s z.
#pragma once

#include "formulas/curvature.hpp"
#include "simd/exp.hpp"

namespace fusedloss {

// Not a function of the margin: a score of 0 is right for the negative class.
template <class V> struct ZeroOne : Formula {
  static constexpr Labels labels = Labels::kHard;

  FL_INLINE explicit ZeroOne(Parameters) {}

  FL_INLINE Terms<V> operator()(const V& y, const V& z) const {
    const V wrong = abs(keep(z > 0.0, V(1.0)) - max(y, 0.0));
    return {trust_if_finite(z, wrong), 0.0, 0.0};
  }
};

template <class V> struct Perceptron : MarginLoss<Perceptron<V>> {
  using Curvature = Fixed<1>;
  FL_INLINE explicit Perceptron(Parameters) {}

  FL_INLINE Terms<V> of_margin(const V& m) const {
    return {max(0.0 - m, 0.0), keep(m <= 0.0, V(-1.0)), 0.0};
  }
};

template <class V> struct Hinge : MarginLoss<Hinge<V>> {
  using Curvature = Fixed<1>;
  FL_INLINE explicit Hinge(Parameters) {}

  FL_INLINE Terms<V> of_margin(const V& m) const {
    return {max(1.0 - m, 0.0), keep(m < 1.0, V(-1.0)), 0.0};
  }
};

template <class V> struct SquaredHinge : MarginLoss<SquaredHinge<V>> {
  using Curvature = Fixed<2>;
  FL_INLINE explicit SquaredHinge(Parameters) {}

  FL_INLINE Terms<V> of_margin(const V& m) const {
    const V overshoot = min(m - 1.0, 0.0);
    return {overshoot * overshoot, overshoot + overshoot, keep(m < 1.0, V(2.0))};
  }
};

template <class V> struct ModifiedHuber : MarginLoss<ModifiedHuber<V>> {
  using Curvature = Fixed<2>;
  FL_INLINE explicit ModifiedHuber(Parameters) {}

  // With c the overshoot m - 1 clipped to [-2, 0], both pieces are c (2 (m - 1) - c).
  FL_INLINE Terms<V> of_margin(const V& m) const {
    const V overshoot = m - 1.0;
    const V clipped = max(min(overshoot, 0.0), -2.0);
    return {clipped * fma(overshoot, 2.0, -clipped), clipped + clipped,
            keep((m < 1.0) & (m >= -1.0), V(2.0))};
  }
};

template <class V> struct Exponential : Formula {
  static constexpr Labels labels = Labels::kHard;
  using Curvature = OwnHessian;
  static constexpr int cost = 2;
  static constexpr bool saturates = true;

  FL_INLINE explicit Exponential(Parameters) {}

  // Lifting it from the margin would cost two negations.
  FL_INLINE Terms<V> operator()(const V& y, const V& z) const {
    const V other_sign = 0.5 - y, shortfall = times_sign(z, other_sign);
    const V e = exponential<V>(shortfall);
    return {trust_if(shortfall <= kExpRange<V>, e), times_sign(e, other_sign), e};
  }
};

// clang-format off
#define FL_MARGIN(X) \
  X(ZeroOne) \
  X(Perceptron) \
  X(Hinge) \
  X(SquaredHinge) \
  X(ModifiedHuber) \
  X(Exponential)
// clang-format on

}  // namespace fusedloss
