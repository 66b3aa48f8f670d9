// Raw scores z as means or probabilities. They ignore the target.
#pragma once

#include "formulas/row_formula.hpp"
#include "simd/exp.hpp"
#include "simd/log.hpp"

namespace fusedloss {

template <class V> struct Identity : Function {
  FL_INLINE explicit Identity(Parameters) {}

  FL_INLINE Terms<V> operator()(const V&, const V& z) const { return {z, 0.0, 0.0}; }
};

template <class V> struct Exp : Function {
  static constexpr int cost = 2;
  static constexpr bool saturates = true;

  FL_INLINE explicit Exp(Parameters) {}

  FL_INLINE Terms<V> operator()(const V&, const V& z) const {
    return {trust_if(z <= kExpRange<V>, exponential<V>(z)), 0.0, 0.0};
  }
};

// Of z times the parameter.
template <class V> struct Sigmoid : Function {
  static constexpr int parameter_count = 1;
  static constexpr int cost = 3;
  static constexpr bool saturates = true;
  V rate;

  FL_INLINE explicit Sigmoid(Parameters p) : rate(-p[0]) {}

  FL_INLINE Terms<V> operator()(const V&, const V& z) const {
    const V e = exponential<V>(rate * abs(z));
    return {select(z >= 0.0, V(1.0), e) / (1.0 + e), 0.0, 0.0};
  }
};

template <class V> struct Ramp : Function {
  FL_INLINE explicit Ramp(Parameters) {}

  FL_INLINE Terms<V> operator()(const V&, const V& z) const {
    return {fma(max(min(z, 1.0), -1.0), 0.5, 0.5), 0.0, 0.0};
  }
};

// The probabilities come in place of a gradient.
template <class V, bool Indexed> struct Softmax : RowFormula {
  static constexpr int sum_count = 1, slope_count = 1, cost = 4;
  static constexpr bool stashes = true, saturates = true;

  FL_INLINE explicit Softmax(RowParameters) {}

  FL_INLINE V candidate(const Cell<V, Indexed>& cell) const { return cell.z; }

  template <class Row>
  FL_INLINE V gather(const Cell<V, Indexed>& cell, const V& peak, Row& row) const {
    const V e = exponential<V>(cell.z - peak);
    row.sums[0].add(e);
    return e;
  }

  FL_INLINE RowTerms<V> finish(const V&, const Gathered<V>& row, const V& share) const {
    return {trust_if_finite(row.sums[0], V(0.0)), {share / row.sums[0]}};
  }

  FL_INLINE Derivatives<V> spread(const Cell<V, Indexed>&, const V& e, const V* slopes) const {
    return {e * slopes[0], 0.0};
  }
};

// The same, with the value whose gradient they are.
template <class V, bool Indexed> struct LogSumExp : Softmax<V, Indexed> {
  using Softmax<V, Indexed>::Softmax;

  FL_INLINE RowTerms<V> finish(const V& peak, const Gathered<V>& row, const V& share) const {
    const V total = row.sums[0];
    return {trust_if_finite(total, peak + log_parts<V>(total, 1.0, total - 1.0).log()),
            {share / total}};
  }
};

// clang-format off
#define FL_LINKS(X) \
  X(Identity) \
  X(Exp) \
  X(Sigmoid) \
  X(Ramp)
// clang-format on

#define FL_ROW_LINKS(X) X(Softmax) X(LogSumExp)

}  // namespace fusedloss
