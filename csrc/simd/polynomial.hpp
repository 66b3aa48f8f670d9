// Horner's rule over the fits in coefficients.hpp, in the precision of the number type.
#pragma once

#include <cstddef>

#include "simd/coefficients.hpp"
#include "simd/inline.hpp"

namespace fusedloss {

template <class V> constexpr bool kIsSingle = sizeof(typename V::Scalar) == sizeof(float);

template <class Series, std::size_t Terms, class V> FL_INLINE V horner(const V& x) {
  constexpr double last = Series::coefficients[Terms - 1];
  if constexpr (Terms == 1) {
    return last;
  } else {
    return fma(horner<Series, Terms - 1>(x), x, last);
  }
}

template <template <class> class Series, class V> FL_INLINE V polynomial(const V& x) {
  using Fit = Series<typename V::Scalar>;
  return horner<Fit, sizeof(Fit::coefficients) / sizeof(double)>(x);
}

// ln 2 in two parts; the high one is short enough for its product with an exponent to be exact.
constexpr double kLn2 = 0.6931471805599453;
template <class V> constexpr double kLn2High = kIsSingle<V> ? 0x1.62e4p-1 : 0x1.62e42f8p-1;
template <class V>
constexpr double kLn2Low = kIsSingle<V> ? 1.4286068203094173e-06 : 1.2996506893889889e-08;

}  // namespace fusedloss
