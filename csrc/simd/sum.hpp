// Sums whose error does not grow with the number of terms.
#pragma once

#include "simd/pack.hpp"

namespace fusedloss::FL_TARGET {

// One compensated sum per lane. The correction is off the critical path, unlike Kahan's; it is
// exact unless a term exceeds the sum so far, and then off by at most a rounding of that term.
template <class T> class LaneSum {
 public:
  FL_INLINE void add(const Pack<T>& terms) { add(terms.fold()); }
  FL_INLINE void add(const Register<T>& term) {
    const Register<T> next = sum_ + term;
    lost_ += (sum_ - next) + term;
    sum_ = next;
  }

  // For counts, and sums with one term that is not 0.
  FL_INLINE void add_exact(const Pack<T>& terms) { sum_ += terms.fold(); }
  FL_INLINE void add_exact_if(const typename Pack<T>::Mask& mask, const Pack<T>& terms) {
    for (std::size_t i = 0; i < kRegistersPerPack; ++i)
      sum_ = add_lanes(mask.part[i], sum_, terms.part[i]);
  }

  FL_INLINE double total() const {
    constexpr std::size_t size = Register<T>::size;
    T sums[size], losses[size];
    sum_.store_unaligned(sums);
    lost_.store_unaligned(losses);
    double wide[size];
    for (std::size_t i = 0; i < size; ++i) wide[i] = double(sums[i]) + double(losses[i]);
    return add_pairwise<size>(wide);
  }

 private:
  template <std::size_t Count> static FL_INLINE double add_pairwise(double* terms) {
    if constexpr (Count == 1) {
      return terms[0];
    } else {
      for (std::size_t i = 0; i < Count / 2; ++i) terms[i] += terms[i + Count / 2];
      return add_pairwise<Count / 2>(terms);
    }
  }

  Register<T> sum_{T(0)}, lost_{T(0)};
};

}  // namespace fusedloss::FL_TARGET
