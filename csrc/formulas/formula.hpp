// What a formula is. A formula is a struct over a number type V (a Pack or Unbounded), built from
// its Parameters, with a call operator from (target, prediction) to Terms. It computes all three
// terms, and the compiler drops those that a kernel does not use.
//
// On a Pack, the value must be NaN or infinite in every lane whose input is invalid or outside the
// range where the arithmetic is accurate (see trust_if). Those elements are then checked against
// the loss's domain and run again in a wider type. Labels are checked by the kernel, but a
// soft one that is NaN must reach the value.
#pragma once

#include <limits>

#include "formulas/of_mean.hpp"
#include "simd/inline.hpp"

namespace fusedloss {

// How a booster wants its curvature. A pointwise one is multiplied by `scale`, as its gradient is,
// and then kept from `floor` to `cap`. That of a class is multiplied alone, and raised by `floor`.
struct Shaping {
  double scale = 1, floor = 0, cap = std::numeric_limits<double>::infinity();
};

struct Parameters {
  const double* values = nullptr;  // as many as the formula's parameter_count
  Shaping shaping = {};

  FL_INLINE double operator[](int i) const { return values[i]; }
};

template <class V> struct Terms {
  V value, grad, hess;
  // For a formula that `ends_in_log`: its value again, as plain + log1p(logged).
  V plain = 0.0, logged = 0.0;
};

enum class Labels { kNone, kHard, kSoft };

// The traits that a formula may override.
struct Formula {
  static constexpr int parameter_count = 0;
  // One of the rules in curvature.hpp, if the loss can be boosted.
  using Curvature = void;
  static constexpr Labels labels = Labels::kNone;
  // Time per element relative to squared error, which decides when threads pay.
  static constexpr int cost = 1;
  // Ordinary inputs give subnormal results, which are slow on x86 and may be flushed to 0.
  static constexpr bool saturates = false;
  // Small residuals do so too. Flushing may move a gradient by twice the smallest normal number, so
  // it is only for a mean, which at least halves that.
  static constexpr bool squares = false;
  // A derivative can overflow where the value does not.
  static constexpr bool steep = false;
  static constexpr OfMean of_mean = OfMean::kItself;
  // Each element has its own parameter, and the formula can be built from a V of them.
  static constexpr bool has_levels = false;
  // A sum of its values can take one logarithm for several elements. `logged` is never negative,
  // and `plain` is what must not be finite for bad input.
  static constexpr bool ends_in_log = false;
  // Kernels are built for up to this many derivatives.
  static constexpr int most_order = 2;

  // The derivatives of a total in which this element has the given share.
  template <class V> static FL_INLINE Terms<V> with_share(const Terms<V>& terms, const V& share) {
    return {terms.value, terms.grad * share, terms.hess * share, terms.plain, terms.logged};
  }
};

// A formula whose derivatives nobody asks for.
struct Function : Formula {
  static constexpr int most_order = 0;
};

// -1, 0 or 1, times `size`.
template <class V> FL_INLINE V sign_times(const V& x, const V& size) {
  return keep(x != 0.0, times_sign(size, x));
}

// Lifts `of_residual(z - y)` to a formula.
template <class Loss> struct ResidualLoss : Formula {
  template <class V> FL_INLINE Terms<V> operator()(const V& y, const V& z) const {
    return static_cast<const Loss&>(*this).of_residual(z - y);
  }
};

// Lifts `of_margin(s z)`, where s is the label as +1 or -1, to a formula.
template <class Loss> struct MarginLoss : Formula {
  static constexpr Labels labels = Labels::kHard;

  template <class V> FL_INLINE Terms<V> operator()(const V& y, const V& z) const {
    const V sign = y - 0.5;
    const Terms<V> terms = static_cast<const Loss&>(*this).of_margin(times_sign(z, sign));
    return {trust_if_finite(z, terms.value), times_sign(terms.grad, sign), terms.hess};
  }
};

}  // namespace fusedloss
