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

#include <limits>

#include "losses/formula.hpp"

namespace fusedloss {

constexpr int kMostSums = 6, kMostSlopes = 7;
constexpr double kMinusInfinity = -std::numeric_limits<double>::infinity();

template <class V, bool Indexed> struct Cell {
  V z;
  V target;  // the row's label, or this class's mass
  V index;   // -1 in padding, whose mass is 0

  FL_INLINE auto is_hit() const { return Indexed ? index == target : target > 0.0; }
  FL_INLINE V mass_times(const V& x) const { return keep(is_hit(), Indexed ? x : target * x); }
  FL_INLINE V trust_mass(const V& x) const {
    return Indexed ? x : trust_if((target >= 0.0) & (target <= 1.0), x);
  }
};

// Compensated as LaneSum is.
template <class V> struct RunningSum {
  V high = 0.0, low = 0.0;

  FL_INLINE void add(const V& term) {
    const V next = high + term;
    low = low + ((high - next) + term);
    high = next;
  }
  // For counts, and sums with one term that is not 0.
  FL_INLINE void add_exact(const V& term) { high = high + term; }
};

// Sum is RunningSum<V> while gathering, and V afterwards. `mark` is a maximum, from 0.
template <class V, class Sum = V> struct Gathered {
  V mark = 0.0;
  Sum sums[kMostSums];
};

template <class V> struct RowTerms {
  V value;
  V slopes[kMostSlopes];
  V sum_gap = 0.0;  // how far probabilities are from adding up to 1
};

template <class V> struct Derivatives {
  V grad, hess;
};

struct RowFormula {
  static constexpr bool has_peak = true, stashes = false, needs_one_hot = false;
  static constexpr bool takes_probabilities = false;
};

}  // namespace fusedloss
