// A block's sum of log1p(x). The registers of each pack share a logarithm, of their product.
#pragma once

#include "kernels/pointwise.hpp"
#include "simd/log.hpp"
#include "simd/sum.hpp"

namespace fusedloss::FL_TARGET {

template <class T> class LogSum {
  using V = Pack<T>;
  using Part = Register<T>;

 public:
  // Products are held less 1, so small terms keep their digits. No x may be negative.
  FL_INLINE void add(std::size_t first, const V& x) {
    const auto join = [](Part a, Part b) FL_INLINE_LAMBDA { return lanes::fma(a, b, a + b); };
    x.fold(join).store_aligned(products_ + first / kRegistersPerPack);
  }

  // Of that many elements. It is not finite if a product was out of range.
  [[gnu::noinline]] double total(std::size_t count) {
    const std::size_t products = count / kRegistersPerPack;
    V(0.0).store(products_ + products);
    LaneSum<T> sum;
    for (std::size_t i = 0; i < products; i += V::size) {
      const V x = V::load(products_ + i), whole = 1.0 + x;
      sum.add(trust_if(whole <= kLogRange<V>, log_parts<V>(whole, 1.0, x).log()));
    }
    return sum.total();
  }

 private:
  alignas(64) T products_[kBlockSize<T> / kRegistersPerPack + V::size];
};

}  // namespace fusedloss::FL_TARGET
