// What a multiclass formula is. It sees a row one cell at a time, in up to three sweeps:
//
//   candidate  gives a number whose maximum over the row is the row's `peak`
//   gather     adds to the row's sums, and returns a number that is stashed for `spread`
//   finish     (once for each row) turns the sums into the value and a few slopes
//   spread     gives the cell's derivatives
//
// The lanes of V may hold cells of one row or of many; the formula cannot tell. As for a pointwise
// formula, a Pack's value must not be finite where the input is invalid or too extreme. Indexed
// says whether targets are class indices, which the kernel checks, or distributions.
#pragma once

#include <cstddef>
#include <limits>

#include "formulas/formula.hpp"

namespace fusedloss {

constexpr int kMostSums = 6, kMostSlopes = 7;
constexpr double kPadding = -0.5;  // equals no whole number
constexpr double kMinusInfinity = -std::numeric_limits<double>::infinity();

struct RowParameters : Parameters {
  double classes = 0;
  double slack = 0;  // how far from 1 the sum of a distribution or of probabilities may be
  // One for each class, if the formula `has_factors`.
  const float* single_factors = nullptr;
  const double* wide_factors = nullptr;

  FL_INLINE const float* factors(float) const { return single_factors; }
  FL_INLINE const double* factors(double) const { return wide_factors; }
};

template <class V> FL_INLINE V trust_sum(const V& sum, const V& slack, const V& x) {
  return trust_if(abs(sum - 1.0) <= slack, x);
}

template <class V, bool Indexed> struct Cell {
  V z;
  V target;  // this class's mass or logit, or the row's label less `base`
  V offset;  // the class's index less `base`, or kPadding, whose mass is 0
  V base;
  V target_peak = 0.0, factor = 0.0;  // for a formula that `takes_logits`, or `has_factors`
  bool may_be_hit = true;  // false where the kernel knows that an index names none of the lanes

  FL_INLINE V index() const { return base + offset; }
  FL_INLINE auto is_hit() const { return Indexed ? offset == target : target > 0.0; }
  FL_INLINE V mass_times(const V& x) const { return keep(is_hit(), Indexed ? x : target * x); }
  FL_INLINE V plus_mass_times(const V& sum, const V& x) const {
    if constexpr (!Indexed) return fma(target, x, sum);
    return may_be_hit ? add_if(is_hit(), sum, x) : sum;
  }
  FL_INLINE V trust_mass(const V& x) const {
    return Indexed ? x : trust_if((target >= 0.0) & (target <= 1.0), x);
  }
};

// A sum for each lane, with the operations of LaneSum.
template <class V> struct RunningSum {
  V high = 0.0, low = 0.0;

  FL_INLINE void add(const V& term) {
    const V next = high + term;
    low = low + ((high - next) + term);
    high = next;
  }
  FL_INLINE void add_exact(const V& term) { high = high + term; }
  FL_INLINE void add_exact_if(const typename V::Mask& mask, const V& term) {
    high = add_if(mask, high, term);
  }
};

// Sum is a RunningSum or a LaneSum while gathering, and V afterwards. `mark` is a maximum, from 0.
template <class V, class Sum = V> struct Gathered {
  V mark = 0.0;
  Sum sums[kMostSums] = {{}, {}, {}, {}, {}, {}};  // a loop here would keep them out of registers
};

template <class V> struct RowTerms {
  V value;
  V slopes[kMostSlopes];
  V sum_gap = 0.0;  // how far probabilities are from adding up to 1
};

template <class V> struct Derivatives {
  V grad, hess;
};

// Of a row with this share. By default it changes nothing.
template <class V> FL_INLINE V shaped(const V& hess, const V& share, const Shaping& shaping) {
  return fma(hess, shaping.scale, share * shaping.floor);
}

struct RowFormula {
  static constexpr int parameter_count = 0;
  static constexpr bool has_peak = true, marks = false, stashes = false, needs_one_hot = false;
  static constexpr bool takes_probabilities = false;
  static constexpr bool takes_logits = false;  // as its targets, and so never class indices
  static constexpr bool has_factors = false;   // class weights go to its cells, not to the rows
  // For each Pack. A formula with many numbers in play would spill them from wider ones.
  static constexpr std::size_t most_registers = 4;
  static constexpr bool saturates = false;  // see Formula
};

}  // namespace fusedloss
