// Formulas whose weighted means describe the data.
#pragma once

#include "formulas/formula.hpp"

namespace fusedloss {

template <class V> struct One : Function {
  FL_INLINE explicit One(Parameters) {}

  FL_INLINE Terms<V> operator()(const V&, const V&) const { return {1.0, 0.0, 0.0}; }
};

// z - y. A z that is not between the parameters is checked against the domain.
template <class V> struct Deviation : Function {
  static constexpr int parameter_count = 2;
  V lowest, highest;

  FL_INLINE explicit Deviation(Parameters p) : lowest(p[0]), highest(p[1]) {}

  FL_INLINE Terms<V> operator()(const V& y, const V& z) const {
    return {trust_if((z >= lowest) & (z <= highest), z - y), 0.0, 0.0};
  }
};

// Whether two labels differ. It trusts whole numbers that no conversion can have rounded.
template <class V> struct Mismatch : Function {
  static constexpr int cost = 2;

  FL_INLINE explicit Mismatch(Parameters) {}

  FL_INLINE Terms<V> operator()(const V& y, const V& z) const {
    return {trust_if(is_label(abs(y)) & is_label(abs(z)), keep(y != z, V(1.0))), 0.0, 0.0};
  }

 private:
  static FL_INLINE auto is_label(const V& size) {
    return (nearest_integer(size) == size) & (size < 0x1p53);
  }
};

// clang-format off
#define FL_STATISTICS(X) \
  X(One) \
  X(Deviation) \
  X(Mismatch)
// clang-format on

}  // namespace fusedloss
