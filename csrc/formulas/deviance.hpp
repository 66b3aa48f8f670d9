// Unit deviances of the Tweedie family at a mean mu. Each vanishes like (y - mu)^2 while its
// textbook terms do not, so each is arranged for the first order to cancel exactly.
#pragma once

#include "formulas/formula.hpp"
#include "formulas/log_link.hpp"
#include "simd/log.hpp"
#include "simd/root.hpp"

namespace fusedloss {

template <class V> FL_INLINE auto in_log_range(const V& a, const V& b) {
  return (min(a, b) >= 1 / kLogRange<V>)&(max(a, b) <= kLogRange<V>);
}

// A Pack's min and max may drop a NaN, but the difference y - mu carries it into every value.
template <class V> struct PoissonDeviance : Formula {
  static constexpr int cost = 5;
  static constexpr bool steep = true;

  FL_INLINE explicit PoissonDeviance(Parameters) {}

  // Half the value is y log(y / mu) - (y - mu). Within a factor of 2, where the logarithm is
  // u + rest with u = 2 (y - mu) / (y + mu), that is (y - mu) u / 2 + y rest.
  FL_INLINE Terms<V> operator()(const V& y, const V& mu) const {
    const V difference = y - mu, gap = abs(difference);
    const V larger = max(y, mu);
    const LogParts<V> ratio = log_parts(larger, max(min(y, mu), V::tiny()), gap);
    const V signed_y = times_sign(y, difference);
    const V near = fma(signed_y, ratio.rest, 0.5 * gap * ratio.u);
    const V far = fma(signed_y, ratio.u + fma(ratio.k, kLn2Low<V>, ratio.rest),
                      fma(signed_y, ratio.k * kLn2High<V>, -difference));
    const V half = select(ratio.k == 0.0, near, far);
    const auto ordinary = (y >= 0.0) & (mu >= 1 / kLogRange<V>)&(larger <= kLogRange<V>);
    const V twice_inverse = 2.0 * reciprocal(mu);
    return {trust_if(ordinary, half + half), (mu - y) * twice_inverse, (y / mu) * twice_inverse};
  }
};

template <class V> struct GammaDeviance : Formula {
  static constexpr int cost = 5;
  static constexpr bool steep = true;

  FL_INLINE explicit GammaDeviance(Parameters) {}

  // Half the value is d - log(y / mu) with d = (y - mu) / mu, and within a factor of 2 it is
  // d u / 2 - rest.
  FL_INLINE Terms<V> operator()(const V& y, const V& mu) const {
    const V difference = y - mu;
    const LogParts<V> ratio = log_parts(max(y, mu), min(y, mu), abs(difference));
    const V inverse = reciprocal(mu);
    const V d = quotient<V>({difference, -0.0}, {mu, 0.0}, inverse).rounded();
    const V size = abs(d);
    const V near = fma(0.5 * size, ratio.u, -times_sign(ratio.rest, difference));
    const V far =
        fnma(ratio.k, kLn2High<V>, size) - (ratio.u + fma(ratio.k, kLn2Low<V>, ratio.rest));
    const V half = select(ratio.k == 0.0, near, times_sign(far, difference));
    return {trust_if(in_log_range(y, mu), half + half), d * (-2.0 * inverse),
            (fma(d, 4.0, 2.0) / mu) * inverse};
  }
};

// At power 1.5 the value is 4 (sqrt y - sqrt mu)^2 / sqrt mu.
template <class V> struct MidTweedieDeviance : Formula {
  static constexpr int cost = 4;
  static constexpr bool steep = true;

  FL_INLINE explicit MidTweedieDeviance(Parameters) {}

  FL_INLINE Terms<V> operator()(const V& y, const V& mu) const {
    const V inverse_root_mu = inverse_root(mu);
    const Pair<V> root_mu = root_pair(mu, inverse_root_mu);
    const Pair<V> root_y = root_pair(y, inverse_root(max(y, V::tiny())));
    const V gap = (root_y.high - root_mu.high) + (root_y.low - root_mu.low);
    const V d = (mu - y) / mu;
    const auto ordinary = (y >= 0.0) & (mu >= kLowestMean) & (max(y, mu) <= kLogRange<V>);
    return {trust_if(ordinary, (4.0 * gap) * (gap * inverse_root_mu)), (d + d) * inverse_root_mu,
            (fma(y, 3.0, -mu) / mu * inverse_root_mu) / mu};
  }

 private:
  static constexpr double kLowestMean =
      kIsSingle<V> ? 0x1p-60 : 0x1p-600;  // sqrt(tiny) is nothing to its root
};

// For y > 0 the value is 2 mu^b (v expm1(c log(u / v)) - c (u - v)) / (a b), with a and b as in
// TweediePower, and (c, u, v) either (a, y, mu) or (-b, mu, y). Taking the one with c <= 1/2 keeps
// the second order from cancelling too, so powers near 1 and 2 are as accurate as any.
template <class V> struct TweedieDeviance : Formula {
  static constexpr int parameter_count = 1;
  static constexpr int cost = 16;
  static constexpr bool steep = true;
  TweediePower<V> power;
  bool mirrored;
  Pair<V> c;
  V norm;

  FL_INLINE explicit TweedieDeviance(Parameters p)
      : power(p[0]),
        mirrored(p[0] < 1.5),
        c(mirrored ? pair_constant<V>(p[0], -1) : power.a),
        norm(2 / ((1 - p[0]) * (2 - p[0]))) {}

  FL_INLINE Terms<V> operator()(const V& y, const V& mu) const {
    const auto positive = y > 0.0;
    const V positive_y = select(positive, y, mu);
    const V u = mirrored ? mu : positive_y, v = mirrored ? positive_y : mu;
    const Pair<V> growth = product(log_pair(u, v), c);
    const Pair<V> curve = product(exp_parts<V, 0, true>(growth).expm1_pair(), v);
    const Pair<V> tangent = product(exact_sum(u, -v), c);
    const V bulge = norm * ((curve.high - tangent.high) + (curve.low - tangent.low));
    const V without_y_power = 2.0 * fnma(y, power.inverse_b, mu * power.inverse_a);

    const Pair<V> log_scale = product(log_pair<V>(mu, 1.0), power.b);
    const V scale = bounded_exponential<V>(log_scale);
    const V value = scale * select(positive, max(bulge, 0.0), without_y_power);
    const V d = (mu - y) / mu;
    const V bend = fnma(power.b.high - 1.0, y / mu, power.b.high);

    // The bounds leave room for the low parts, and for y / mu to be negligible if it underflows.
    constexpr double range = kIsSingle<V> ? 0x1p50 : 0x1p450;
    const auto ordinary = (y >= power.lowest_target) & (min(u, v) >= 1 / range) &
                          (max(u, v) <= range) &
                          (max(abs(growth.high), abs(log_scale.high)) <= kExpRange<V> / 2);
    return {trust_if_finite(d + bulge, trust_if(ordinary, value)), (d + d) * scale,
            ((bend + bend) * scale) / mu};
  }
};

// clang-format off
#define FL_DEVIANCE(X) \
  X(PoissonDeviance) \
  X(GammaDeviance) \
  X(MidTweedieDeviance) \
  X(TweedieDeviance)
// clang-format on

}  // namespace fusedloss
