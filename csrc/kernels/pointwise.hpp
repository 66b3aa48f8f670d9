// The interface of the pointwise kernels: one formula over one contiguous block.
#pragma once

#include <cstddef>
#include <cstdint>

#include "formulas/formula.hpp"

namespace fusedloss {

// Every pack size divides this, so a block of a multiple of it has no tail.
constexpr std::size_t kLargestPack = 64;
// The most elements of a block that is quickest when only its sum is wanted.
template <class T> constexpr std::int64_t kBlockSize = 8192 / sizeof(T);

// Element i adds weight[i] weight_scale l to the sum, and its derivatives are also multiplied by
// `factor`. `weight` and `values` may be null. No output may overlap an input.
template <class T> struct Block {
  const T *y, *z, *weight;
  T *values, *grad, *hess;
  std::size_t count;
  Parameters parameters = {};
  double weight_scale = 1, factor = 1;
  // The parameter of each element, for a formula that has levels.
  const T* level = nullptr;
  // If y was converted, the memory that the next block will be converted from.
  const void* next_y = nullptr;
  // Whether the outputs go past the cache. They are then aligned to 16 bytes.
  bool streams = false;
};

// The codings that every label seen so far fits. None left means bad labels.
enum Codings : unsigned { kZeroOne = 1, kPlusMinus = 2, kEitherCoding = 3 };

// If the sum is not finite, nothing that the kernel wrote is to be trusted.
struct BlockSum {
  double sum;
  unsigned codings;
};

template <class T> using Kernel = BlockSum (*)(const Block<T>&);

// Indexed by the number of derivatives, or else by kCurved.
constexpr int kCurved = 3;
struct PointwiseKernels {
  Kernel<float> single[4];
  Kernel<double> wide[4];
};

}  // namespace fusedloss
