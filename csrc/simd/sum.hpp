// Sums whose error does not grow with the number of terms.
#pragma once

#include "simd/pack.hpp"

namespace fusedloss::FL_TARGET {

// One compensated sum per lane. The correction is off the critical path, unlike Kahan's; it is
// exact unless a term exceeds the sum so far, and then off by at most a rounding of that term.
template <class T> class LaneSum {
 public:
  template <class Indices> FL_INLINE void add(const BasicPack<T, Indices>& terms) {
    add(terms.fold());
  }
  FL_INLINE void add(const Register<T>& term) {
    const Register<T> next = sum_ + term;
    lost_ += (sum_ - next) + term;
    sum_ = next;
  }

  // For counts, and sums with one term that is not 0.
  template <class Indices> FL_INLINE void add_exact(const BasicPack<T, Indices>& terms) {
    sum_ += terms.fold();
  }
  FL_INLINE void add_exact_if(const typename Pack<T>::Mask& mask, const Pack<T>& terms) {
    for (std::size_t i = 0; i < kRegistersPerPack; ++i)
      sum_ = add_lanes(mask.part[i], sum_, terms.part[i]);
  }

  FL_INLINE double total() const {
    if constexpr (sizeof(T) == 8) {
      return lanes::reduce_add(sum_ + lost_);
    } else {
      const Halves sums = widen(sum_), losses = widen(lost_);
      return lanes::reduce_add((sums.low + losses.low) + (sums.high + losses.high));
    }
  }

 private:
  Register<T> sum_{T(0)}, lost_{T(0)};
};

}  // namespace fusedloss::FL_TARGET
