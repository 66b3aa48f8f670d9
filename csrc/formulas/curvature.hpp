// Newton boosting takes a positive curvature in place of the Hessian. A formula names one of these
// rules as its `Curvature`, or has a struct like them.
#pragma once

#include <type_traits>

#include "formulas/formula.hpp"

namespace fusedloss {

struct OwnHessian {
  template <class F, class V>
  static FL_INLINE V of(const F&, const V&, const V&, const Terms<V>& terms) {
    return terms.hess;
  }
};

// The largest Hessian of a piecewise quadratic loss, or 1 for a hinge.
template <int Value> struct Fixed {
  template <class F, class V> static FL_INLINE V of(const F&, const V&, const V&, const Terms<V>&) {
    return double(Value);
  }
};

// grad / r, so that Newton's step from any row ends at its target. Near 0 it is the Hessian.
struct Secant {
  template <class F, class V>
  static FL_INLINE V of(const F&, const V& y, const V& z, const Terms<V>& terms) {
    const V size = abs(z - y);
    return select(size > kLeastResidual, abs(terms.grad) / size, terms.hess);
  }
  static constexpr double kLeastResidual = 0x1p-100;
};

// The same for a kink, with a residual of at least float32's rounding of the target.
struct KinkSecant {
  template <class V> static FL_INLINE V distance(const V& y, const V& z) {
    return max(abs(z - y), fma(abs(y), 0x1p-23, 0x1p-60));
  }
  template <class F, class V>
  static FL_INLINE V of(const F&, const V& y, const V& z, const Terms<V>& terms) {
    return select(terms.grad == 0.0, V(1.0), abs(terms.grad)) / distance(y, z);
  }
};

// The Hessian, where that keeps the step within 2.
struct Bounded {
  template <class F, class V>
  static FL_INLINE V of(const F&, const V&, const V&, const Terms<V>& terms) {
    return max(terms.hess, 0.5 * abs(terms.grad));
  }
};

template <class Loss> constexpr bool kHasCurvature = !std::is_void_v<typename Loss::Curvature>;

// A loss whose third term is its curvature.
template <class V, class Loss> struct Curved : Loss {
  V scale, floor, cap;

  FL_INLINE explicit Curved(Parameters p)
      : Loss(p), scale(p.shaping.scale), floor(p.shaping.floor), cap(p.shaping.cap) {}
  FL_INLINE Curved(const V& level, Parameters p)
      : Loss(level, p), scale(p.shaping.scale), floor(p.shaping.floor), cap(p.shaping.cap) {}

  FL_INLINE Terms<V> operator()(const V& y, const V& z) const {
    const Loss& loss = *this;
    const Terms<V> terms = loss(y, z);
    const V curvature = Loss::Curvature::of(loss, y, z, terms);
    return {trust_if_finite(curvature, terms.value), terms.grad * scale,
            max(min(curvature * scale, cap), floor)};
  }
};

}  // namespace fusedloss
