// Formulas for Newton boosting, whose third term is a positive curvature and not the Hessian.
#pragma once

#include "losses/cross_entropy.hpp"
#include "losses/log_link.hpp"
#include "losses/margin.hpp"
#include "losses/residual.hpp"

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
  template <class V>
  static FL_INLINE V of(const EpsilonInsensitive<V>& loss, const V& y, const V& z,
                        const Terms<V>&) {
    return 1.0 / max(distance(y, z), loss.epsilon);
  }
  template <class V> static FL_INLINE V distance(const V& y, const V& z) {
    return max(abs(z - y), fma(abs(y), 0x1p-23, 0x1p-60));
  }
  template <class F, class V>
  static FL_INLINE V of(const F&, const V& y, const V& z, const Terms<V>& terms) {
    return select(terms.grad == 0.0, V(1.0), abs(terms.grad)) / distance(y, z);
  }
};

// A log link's gradient is rising - falling, and this is their mean. It equals the Hessian where
// the mean is right, and keeps each step within 2.
struct Balanced {
  template <class V>
  static FL_INLINE V of(const PoissonLogLink<V>&, const V& y, const V&, const Terms<V>& terms) {
    return fma(terms.hess, 0.5, 0.5 * y);
  }
  template <class V>
  static FL_INLINE V of(const GammaLogLink<V>&, const V&, const V&, const Terms<V>& terms) {
    return fma(terms.hess, 0.5, 0.5);
  }
  template <class V>
  static FL_INLINE V of(const TweedieLogLink<V>& loss, const V& y, const V& z, const Terms<V>&) {
    return 0.5 * (exponential<V>(product(loss.power.a, z)) +
                  abs(y) * exponential<V>(product(loss.power.b, z)));
  }
};

// The Hessian, where that keeps the step within 2.
struct Bounded {
  template <class F, class V>
  static FL_INLINE V of(const F&, const V&, const V&, const Terms<V>& terms) {
    return max(terms.hess, 0.5 * abs(terms.grad));
  }
};

template <class V, template <class> class Loss, class Rule> struct Curved : Loss<V> {
  static constexpr int least_order = 2;
  V scale, floor, cap;

  FL_INLINE explicit Curved(Parameters p)
      : Loss<V>(p), scale(p.shaping.scale), floor(p.shaping.floor), cap(p.shaping.cap) {}
  FL_INLINE Curved(const V& level, Parameters p)
      : Loss<V>(level, p), scale(p.shaping.scale), floor(p.shaping.floor), cap(p.shaping.cap) {}

  FL_INLINE Terms<V> operator()(const V& y, const V& z) const {
    const Loss<V>& loss = *this;
    const Terms<V> terms = loss(y, z);
    const V curvature = Rule::of(loss, y, z, terms);
    return {trust_if_finite(curvature, terms.value), terms.grad * scale,
            max(min(curvature * scale, cap), floor)};
  }
};

#define FL_CURVED(Loss, Rule) template <class V> using Curved##Loss = Curved<V, Loss, Rule>
FL_CURVED(SquaredError, OwnHessian);
FL_CURVED(Expectile, OwnHessian);
FL_CURVED(Logistic, OwnHessian);
FL_CURVED(Exponential, OwnHessian);
FL_CURVED(MidTweedieLogLink, OwnHessian);
FL_CURVED(Huber, Secant);
FL_CURVED(PseudoHuber, Secant);
FL_CURVED(LogCosh, Secant);
FL_CURVED(AbsoluteError, KinkSecant);
FL_CURVED(Quantile, KinkSecant);
FL_CURVED(SeveralQuantiles, KinkSecant);
FL_CURVED(EpsilonInsensitive, KinkSecant);
FL_CURVED(SquaredEpsilonInsensitive, Fixed<2>);
FL_CURVED(SquaredHinge, Fixed<2>);
FL_CURVED(ModifiedHuber, Fixed<2>);
FL_CURVED(Hinge, Fixed<1>);
FL_CURVED(Perceptron, Fixed<1>);
FL_CURVED(Focal, Bounded);
FL_CURVED(SquareFocal, Bounded);
FL_CURVED(PoissonLogLink, Balanced);
FL_CURVED(GammaLogLink, Balanced);
FL_CURVED(TweedieLogLink, Balanced);
#undef FL_CURVED

}  // namespace fusedloss
