// Negative log-likelihoods of the Tweedie family, less the terms in y alone; z is the log of the
// mean. Each gradient is rising - falling, and the curvature is their mean. That equals the Hessian
// where the mean is right, and keeps each step within 2.
#pragma once

#include "formulas/curvature.hpp"
#include "simd/exp.hpp"

namespace fusedloss {

template <class V> struct PoissonLogLink : Formula {
  static constexpr int cost = 2;
  static constexpr bool saturates = true;

  FL_INLINE explicit PoissonLogLink(Parameters) {}

  FL_INLINE Terms<V> operator()(const V& y, const V& z) const {
    const V mean = exponential<V>(z);
    return {trust_if((y >= 0.0) & (z <= kExpRange<V>), fnma(y, z, mean)), mean - y, mean};
  }

  struct Curvature {
    static FL_INLINE V of(const PoissonLogLink&, const V& y, const V&, const Terms<V>& terms) {
      return fma(terms.hess, 0.5, 0.5 * y);
    }
  };
};

template <class V> struct GammaLogLink : Formula {
  static constexpr int cost = 2;

  FL_INLINE explicit GammaLogLink(Parameters) {}

  FL_INLINE Terms<V> operator()(const V& y, const V& z) const {
    const V ratio = y * bounded_exponential<V>(-z);
    return {trust_if((y > 0.0) & (abs(z) <= kExpRange<V>), z + ratio), 1.0 - ratio, ratio};
  }

  struct Curvature {
    static FL_INLINE V of(const GammaLogLink&, const V&, const V&, const Terms<V>& terms) {
      return fma(terms.hess, 0.5, 0.5);
    }
  };
};

// The constants of a Tweedie power other than 1 and 2: a = 2 - power and b = 1 - power.
template <class V> struct TweediePower {
  Pair<V> a, b;
  V inverse_a, inverse_b;
  V lowest_target;

  FL_INLINE explicit TweediePower(double power)
      : a(pair_constant<V>(2, -power)),
        b(pair_constant<V>(1, -power)),
        inverse_a(1 / (2 - power)),
        inverse_b(1 / (1 - power)),
        lowest_target(power > 2   ? V::tiny()
                      : power > 1 ? V(0.0)
                                  : V(-0x1p127)) {}
};

template <class V> struct TweedieLogLink : Formula {
  static constexpr int parameter_count = 1;
  static constexpr int cost = 5;
  static constexpr bool steep = true;
  TweediePower<V> power;
  V largest_score;

  FL_INLINE explicit TweedieLogLink(Parameters p)
      : power(p[0]), largest_score(kExpRange<V> / max(abs(power.a.high), abs(power.b.high))) {}

  FL_INLINE Terms<V> operator()(const V& y, const V& z) const {
    const V rising = bounded_exponential<V>(product(power.a, z));
    const V falling = y * bounded_exponential<V>(product(power.b, z));
    const V value = fnma(falling, power.inverse_b, rising * power.inverse_a);
    return {trust_if((y >= power.lowest_target) & (abs(z) <= largest_score), value),
            rising - falling, fnma(falling, power.b.high, rising * power.a.high)};
  }

  struct Curvature {
    static FL_INLINE V of(const TweedieLogLink& loss, const V& y, const V& z, const Terms<V>&) {
      return 0.5 * (bounded_exponential<V>(product(loss.power.a, z)) +
                    abs(y) * bounded_exponential<V>(product(loss.power.b, z)));
    }
  };
};

// At power 1.5 the two exponentials are each other's inverse.
template <class V> struct MidTweedieLogLink : Formula {
  using Curvature = OwnHessian;
  static constexpr int cost = 3;

  FL_INLINE explicit MidTweedieLogLink(Parameters) {}

  FL_INLINE Terms<V> operator()(const V& y, const V& z) const {
    const V rising = bounded_exponential<V>(0.5 * z);
    const V falling = y / rising;
    const V sum = rising + falling;
    return {trust_if((y >= 0.0) & (abs(z) <= 2 * kExpRange<V>), sum + sum), rising - falling,
            0.5 * sum};
  }
};

// clang-format off
#define FL_LOG_LINK(X) \
  X(PoissonLogLink) \
  X(GammaLogLink) \
  X(TweedieLogLink) \
  X(MidTweedieLogLink)
// clang-format on

}  // namespace fusedloss
