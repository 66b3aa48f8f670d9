// Losses of the chance given to a binary label, as a logit or as a probability.
#pragma once

#include "formulas/curvature.hpp"
#include "simd/exp.hpp"
#include "simd/log.hpp"

namespace fusedloss {

template <class V> struct Logistic : Formula {
  using Curvature = OwnHessian;
  static constexpr Labels labels = Labels::kSoft;
  static constexpr int cost = 5;
  static constexpr bool saturates = true, ends_in_log = true;

  FL_INLINE explicit Logistic(Parameters) {}

  // With e = exp(-|z|) and `against` the target's mass on the class that z does not favour, the
  // value is log1p(e) + against |z|. log1p(e) is 2 atanh(u / 2) for u = e / (1 + e/2), and one
  // division serves that and the smaller probability e / (1 + e).
  FL_INLINE Terms<V> operator()(const V& y, const V& z) const {
    const V size = abs(z);
    const V e = exponential<V>(-size);
    const V one_plus_e = 1.0 + e, one_plus_half_e = fma(e, 0.5, 1.0);
    const V shared = e / (one_plus_e * one_plus_half_e);
    const V u = shared * one_plus_e;
    const V square = u * u;
    const V log1p_e = fma(u * square, polynomial<AtanhSeries>(square), u);

    const V positive = max(y, 0.0);
    const auto favours_positive = z >= 0.0;
    const V against = select(favours_positive, 1.0 - positive, positive);
    const V slope = fnma(shared, one_plus_half_e, against);
    return {fma(against, size, log1p_e), select(favours_positive, slope, -slope),
            e / fma(e, 2.0 + e, 1.0), against * size, e};
  }
};

// PyTorch's rule: targets lie in [0, 1], and the level multiplies the positive class's term.
template <class V> struct TiltedLogistic : Formula {
  static constexpr int parameter_count = 1, cost = 5, most_order = 1;
  static constexpr bool saturates = true, has_levels = true;
  V tilt;

  FL_INLINE explicit TiltedLogistic(Parameters p) : tilt(p[0]) {}
  FL_INLINE TiltedLogistic(const V& level, Parameters) : tilt(level) {}

  FL_INLINE Terms<V> operator()(const V& y, const V& z) const {
    const Terms<V> favoured = Logistic<V>(Parameters())(1.0, abs(z));
    const V negative = 1.0 - y, positive = tilt * y, mass = negative + positive;
    const auto favours_positive = z >= 0.0;
    const V against = select(favours_positive, negative, positive);
    const V slope = fma(mass, favoured.grad, against);
    return {trust_if(y * negative >= 0.0, fma(against, abs(z), mass * favoured.value)),
            select(favours_positive, slope, -slope), mass * favoured.hess};
  }
};

// With p = sigmoid(m), q = 1 - p and L = -log p, the value is q^gamma L. The power multiplies the
// error of q by gamma, so q is carried as a pair. The parameters are gamma and alpha, which is
// negative for no weighting.
template <class V, bool Squared> struct FocalOf : Formula {
  using Curvature = Bounded;
  static constexpr int parameter_count = 2;
  static constexpr Labels labels = Labels::kHard;
  static constexpr int cost = Squared ? 8 : 11;
  static constexpr bool saturates = true;
  Pair<V> gamma;
  V positive_weight, negative_weight;

  FL_INLINE explicit FocalOf(Parameters p)
      : gamma(pair_constant<V>(p[0])),
        positive_weight(p[1] < 0 ? 1 : p[1]),
        negative_weight(p[1] < 0 ? 1 : 1 - p[1]) {}

  FL_INLINE Terms<V> operator()(const V& y, const V& z) const {
    const V sign = y - 0.5;
    const V m = times_sign(z, sign);
    // Far on the wrong side the Hessian is about p |m|, a normal number even where p is not.
    constexpr int lift = 16;
    constexpr double unlift = 1.0 / (1 << lift);
    const ExpParts<V> lifted = exp_parts<V, lift>(-abs(z));
    ExpParts<V> parts = lifted;
    parts.scale = lifted.scale * unlift;
    const Pair<V> e = parts.exp_pair();

    const Pair<V> one_plus_e = one_plus(e, 1.0), one_plus_half_e = one_plus(e, 0.5);
    const V shared = 1.0 / (one_plus_e.high * one_plus_half_e.high);
    const Pair<V> smaller = quotient(e, one_plus_e, shared * one_plus_half_e.high);
    const Pair<V> log1p_e = atanh_pair(quotient(e, one_plus_half_e, shared * one_plus_e.high));
    const Pair<V> larger = ordered_sum<V>(1.0, -smaller.high);
    const V minor = smaller.rounded(), major = larger.high + (larger.low - smaller.low);

    const auto right = m > 0.0;
    const V p = select(right, major, minor), q = select(right, minor, major);
    const V log_loss = log1p_e.rounded() - min(m, 0.0);
    const V weight = select(y == 1.0, positive_weight, negative_weight);
    const V modulation = weight * (Squared ? q * q : q_to_gamma(m, log1p_e));

    const V gamma_loss = gamma.high * log_loss;
    const V bend = fma(gamma_loss, fma(gamma.high, p, -q), fma(gamma.high, q + q, q));
    const V lifted_p = select(m < -40.0, lifted.exp(), p * (1 << lift));
    return {trust_if_finite(gamma_loss, modulation * log_loss),
            times_sign(modulation * fma(gamma_loss, p, q), -sign),
            modulation * ((lifted_p * bend) * unlift)};
  }

 private:
  // 1 + share e, for a share that is a power of two.
  static FL_INLINE Pair<V> one_plus(const Pair<V>& e, double share) {
    const V sum = fma(e.high, share, 1.0);
    return {sum, fma(e.low, share, fma(e.high, share, 1.0 - sum))};
  }

  // -log q = max(m, 0) + log1p(e). Past m = 2000 the other factors are 0 in any type.
  FL_INLINE V q_to_gamma(const V& m, const Pair<V>& log1p_e) const {
    const Pair<V> head = exact_sum(min(max(m, 0.0), 2000.0), log1p_e.high);
    const Pair<V> minus_log_q = ordered_sum(head.high, head.low + log1p_e.low);
    return exponential<V>(product(minus_log_q, Pair<V>{-gamma.high, -gamma.low}));
  }
};

template <class V> using Focal = FocalOf<V, false>;
template <class V> using SquareFocal = FocalOf<V, true>;

// Keeps probabilities in [eps, 1 - eps]. Clipping p and 1 - p each keeps the smaller one exact,
// where 1 - eps would round to 1.
template <class V> struct Clip {
  V floor, ceiling;
  bool is_active;

  FL_INLINE explicit Clip(double eps) : floor(eps), ceiling(1 - eps), is_active(eps > 0) {}

  FL_INLINE V operator()(const V& p) const { return is_active ? min(max(p, floor), ceiling) : p; }

  // A derivative, which is 0 where p was clipped.
  FL_INLINE V slope(const V& p, const V& unclipped) const {
    return is_active ? keep(min(p, 1.0 - p) > floor, unclipped) : unclipped;
  }
};

// -log(chance) and its derivatives by miss = 1 - chance.
template <class V> FL_INLINE Terms<V> surprise(const V& chance, const V& miss) {
  const V inverse = reciprocal(chance);
  const V value = log_parts<V>(1.0, chance, miss).log();
  return {trust_if(chance >= V::tiny(), value), inverse, inverse * inverse, 0.0, miss * inverse};
}

template <class V> struct BinaryCrossEntropy : Formula {
  static constexpr int parameter_count = 1;
  static constexpr Labels labels = Labels::kSoft;
  static constexpr int cost = 4;
  static constexpr bool saturates = true, steep = true, ends_in_log = true;
  Clip<V> clip;

  FL_INLINE explicit BinaryCrossEntropy(Parameters p) : clip(p[0]) {}

  FL_INLINE Terms<V> operator()(const V& y, const V& given) const {
    const V p = clip(given), q = clip(1.0 - given);
    const auto positive = y > 0.0;
    Terms<V> terms = surprise(select(positive, p, q), select(positive, q, p));
    terms.grad = select(positive, -terms.grad, terms.grad);

    const auto soft = positive & (y < 1.0);
    if (any(soft)) {
      const Terms<V> other = surprise(q, p);
      const V rest = 1.0 - y;
      terms = {select(soft, fma(y, terms.value, rest * other.value), terms.value),
               select(soft, fma(y, terms.grad, rest * other.grad), terms.grad),
               select(soft, fma(y, terms.hess, rest * other.hess), terms.hess)};
      terms.plain = terms.value;
    }
    const auto is_chance = min(given, 1.0 - given) >= 0.0;
    return {trust_if(is_chance, trust_if_finite(y, terms.value)), clip.slope(given, terms.grad),
            clip.slope(given, terms.hess), trust_if(is_chance, trust_if_finite(y, terms.plain)),
            terms.logged};
  }
};

// The binary scores of fusedloss.metrics, where a label between 0 and 1 is a mistake.
template <class V> struct BinaryLogLoss : BinaryCrossEntropy<V> {
  static constexpr Labels labels = Labels::kHard;
  static constexpr int most_order = 0;
  using BinaryCrossEntropy<V>::BinaryCrossEntropy;
};

template <class V> struct BinaryBrier : Function {
  static constexpr bool saturates = true;
  static constexpr Labels labels = Labels::kHard;

  FL_INLINE explicit BinaryBrier(Parameters) {}

  FL_INLINE Terms<V> operator()(const V& y, const V& p) const {
    const V miss = p - max(y, 0.0);
    return {trust_if((p >= 0.0) & (p <= 1.0), miss * miss), 0.0, 0.0};
  }
};

// clang-format off
#define FL_CROSS_ENTROPY(X) \
  X(Logistic) \
  X(TiltedLogistic) \
  X(Focal) \
  X(SquareFocal) \
  X(BinaryCrossEntropy) \
  X(BinaryLogLoss) \
  X(BinaryBrier)
// clang-format on

}  // namespace fusedloss
