// Losses of the residual r = z - y.
#pragma once

#include "formulas/curvature.hpp"
#include "simd/exp.hpp"
#include "simd/log.hpp"
#include "simd/root.hpp"

namespace fusedloss {

template <class V> struct SquaredError : ResidualLoss<SquaredError<V>> {
  using Curvature = Fixed<2>;
  static constexpr bool squares = true;

  FL_INLINE explicit SquaredError(Parameters) {}

  FL_INLINE Terms<V> of_residual(const V& r) const { return {r * r, r + r, 2.0}; }
};

template <class V> struct AbsoluteError : ResidualLoss<AbsoluteError<V>> {
  using Curvature = KinkSecant;
  FL_INLINE explicit AbsoluteError(Parameters) {}

  FL_INLINE Terms<V> of_residual(const V& r) const { return {abs(r), sign_times<V>(r, 1.0), 0.0}; }
};

template <class V> struct Huber : ResidualLoss<Huber<V>> {
  using Curvature = Secant;
  static constexpr int parameter_count = 1;
  static constexpr bool squares = true;
  V delta;

  FL_INLINE explicit Huber(Parameters p) : delta(p[0]) {}

  FL_INLINE Terms<V> of_residual(const V& r) const {
    const V clipped = max(min(r, delta), -delta);
    return {clipped * fnma(clipped, 0.5, r), clipped, keep(clipped == r, V(1.0))};
  }
};

template <class V> struct PseudoHuber : ResidualLoss<PseudoHuber<V>> {
  using Curvature = Secant;
  static constexpr int parameter_count = 1;
  static constexpr bool squares = true;
  static constexpr int cost = 3;
  V delta;

  FL_INLINE explicit PseudoHuber(Parameters p) : delta(p[0]) {}

  // With h = sqrt(delta^2 + r^2), the value delta (h - delta) equals r^2 delta / (h + delta).
  FL_INLINE Terms<V> of_residual(const V& r) const {
    const V h_squared = fma(r, r, delta * delta);
    const V inverse_h = inverse_root(h_squared);
    const V cosine = delta * inverse_h;
    const V value = (r * r) * (delta / fma(h_squared, inverse_h, delta));
    return {value, r * cosine, cosine * (delta * delta / h_squared)};
  }
};

template <class V> struct LogCosh : ResidualLoss<LogCosh<V>> {
  using Curvature = Secant;
  static constexpr int cost = 5;
  static constexpr bool saturates = true;

  FL_INLINE explicit LogCosh(Parameters) {}

  // With e = exp(-2|r|), the value is |r| - ln 2 + log1p(e), which cancels below |r| = ln 2.
  FL_INLINE Terms<V> of_residual(const V& r) const {
    const V size = abs(r);
    const ExpParts<V> lifted = exp_parts<V, 2>(-2.0 * size);
    const V four_e = lifted.exp();
    const V e = 0.25 * four_e;
    const V one_minus_e = fnma(lifted.excess(), 0.25 * lifted.scale, fnma(lifted.scale, 0.25, 1.0));
    const V square = r * r;
    const V near = square * fma(square, polynomial<LogCoshSeries>(square), 0.5);
    const V far = (size - kLn2) + fma(e * e, polynomial<Log1pSeries>(e), e);
    return {select(size < kLn2, near, far), times_sign(one_minus_e / (1.0 + e), r),
            four_e / fma(e, 2.0 + e, 1.0)};
  }
};

template <class V> struct Cauchy : ResidualLoss<Cauchy<V>> {
  using Curvature = Secant;
  static constexpr int parameter_count = 1, cost = 5;
  static constexpr bool ends_in_log = true;
  V inverse_scale, peak_hess;

  // A Pack's constants are rounded once. Those of an Unbounded may be beyond the range of a double.
  FL_INLINE explicit Cauchy(Parameters p)
      : inverse_scale(V::unbounded ? 1.0 / V(p[0]) : V(1 / p[0])),
        peak_hess(V::unbounded ? 2.0 / (V(p[0]) * p[0]) : V(2 / (p[0] * p[0]))) {}

  FL_INLINE Terms<V> of_residual(const V& r) const {
    const V u = r * inverse_scale, total = fma(u, u, 1.0), inverse = reciprocal(total);
    const V value = log_parts<V>(total, 1.0, u * u).log();
    return {trust_if(total <= kLogRange<V>, value), (u * inverse) * (2.0 * inverse_scale),
            (fnma(u, u, 1.0) * inverse) * (inverse * peak_hess), 0.0, u * u};
  }
};

template <class V> struct Quantile : ResidualLoss<Quantile<V>> {
  using Curvature = KinkSecant;
  static constexpr int parameter_count = 1;
  V slope_below, slope_above;

  FL_INLINE explicit Quantile(Parameters p) : Quantile(V(-p[0]), V(1 - p[0])) {}
  FL_INLINE Quantile(const V& below, const V& above) : slope_below(below), slope_above(above) {}

  FL_INLINE Terms<V> of_residual(const V& r) const {
    const V slope = select(r < 0.0, slope_below, keep(r > 0.0, slope_above));
    return {slope * r, slope, 0.0};
  }
};

// The level is q up to a half and q - 1 above, so rounding it keeps the digits of both slopes.
template <class V> struct SeveralQuantiles : Quantile<V> {
  static constexpr bool has_levels = true;

  FL_INLINE explicit SeveralQuantiles(Parameters p) : SeveralQuantiles(V(p[0]), p) {}
  FL_INLINE SeveralQuantiles(const V& level, Parameters)
      : Quantile<V>(keep(level < 0.0, V(-1.0)) - level, keep(level > 0.0, V(1.0)) - level) {}
};

template <class V> struct Expectile : ResidualLoss<Expectile<V>> {
  using Curvature = OwnHessian;
  static constexpr int parameter_count = 1;
  V weight_below, weight_above;

  FL_INLINE explicit Expectile(Parameters p) : weight_below(p[0]), weight_above(1 - p[0]) {}

  FL_INLINE Terms<V> of_residual(const V& r) const {
    const V weight = select(r < 0.0, weight_below, weight_above);
    const V half_grad = weight * r;
    return {half_grad * r, half_grad + half_grad, weight + weight};
  }
};

// How far r lies outside [-epsilon, epsilon], with its sign.
template <class V> FL_INLINE V beyond_tube(const V& r, const V& epsilon) {
  return r - max(min(r, epsilon), -epsilon);
}

template <class V> struct EpsilonInsensitive : ResidualLoss<EpsilonInsensitive<V>> {
  static constexpr int parameter_count = 1;
  V epsilon;

  FL_INLINE explicit EpsilonInsensitive(Parameters p) : epsilon(p[0]) {}

  FL_INLINE Terms<V> of_residual(const V& r) const {
    return AbsoluteError<V>({}).of_residual(beyond_tube(r, epsilon));
  }

  struct Curvature {
    static FL_INLINE V of(const EpsilonInsensitive& loss, const V& y, const V& z, const Terms<V>&) {
      return 1.0 / max(KinkSecant::distance(y, z), loss.epsilon);
    }
  };
};

template <class V> struct SquaredEpsilonInsensitive : ResidualLoss<SquaredEpsilonInsensitive<V>> {
  using Curvature = Fixed<2>;
  static constexpr int parameter_count = 1;
  V epsilon;
  V hess_inside;  // a tube of width 0 has no flat part

  FL_INLINE explicit SquaredEpsilonInsensitive(Parameters p)
      : epsilon(p[0]), hess_inside(p[0] == 0 ? 2.0 : 0.0) {}

  FL_INLINE Terms<V> of_residual(const V& r) const {
    const V excess = beyond_tube(r, epsilon);
    return {excess * excess, excess + excess, select(excess == 0.0, hess_inside, V(2.0))};
  }
};

// clang-format off
#define FL_RESIDUAL(X) \
  X(SquaredError) \
  X(AbsoluteError) \
  X(Huber) \
  X(PseudoHuber) \
  X(LogCosh) \
  X(Cauchy) \
  X(Quantile) \
  X(SeveralQuantiles) \
  X(Expectile) \
  X(EpsilonInsensitive) \
  X(SquaredEpsilonInsensitive)
// clang-format on

}  // namespace fusedloss
