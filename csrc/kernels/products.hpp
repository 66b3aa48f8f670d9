// The two products of a linear model, on a block of a matrix that stays in cache between them.
//
// A run is a contiguous row or column. For rows, `dots` gives scores and `combine` a gradient; for
// columns it is the other way round. Both add to `out`, and compute in float64.
#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/rows.hpp"

namespace fusedloss {

// Lengths of dense runs are multiples of this, and so is the room for each row of `dots`' output.
constexpr std::int64_t kRunPadding = 8;

constexpr std::int64_t padded(std::int64_t length) {
  return (length + kRunPadding - 1) / kRunPadding * kRunPadding;
}

template <class T> struct DenseRuns {
  const T* data;
  std::ptrdiff_t step;
  std::size_t count, length;
  // Half as many runs of the same shape, to prefetch meanwhile. Need not be valid memory.
  const void* upcoming = nullptr;
};

// Factor i of output k is at data[k step + i inner].
struct Factors {
  const double* data;
  std::ptrdiff_t step, inner;
  std::size_t outputs;
};

template <class T> struct DenseProducts {
  // out[k][i] += run i . factors k, whose `inner` must be 1.
  void (*dots)(const DenseRuns<T>&, const Factors&, Grid<double> out);
  // out[k] += the sum of factor i of k, times run i.
  void (*combine)(const DenseRuns<T>&, const Factors&, Grid<double> out);
};

// Run i has the entries from begin[i] to end[i]. Indices count from `first`, and are clamped to
// `length`, so a matrix that was changed after its check cannot lead outside the arrays.
struct SparseRuns {
  const void *values, *indices;
  const std::int64_t *begin, *end;
  std::size_t count, first, length;
};

// Several outputs are padded to a multiple of this.
constexpr std::int64_t kOutputPadding = 4;

// Here the outputs are the fastest axis, of both `factors` and `out`.
struct SparseProducts {
  using Product = void (*)(const SparseRuns&, const double* factors, std::size_t outputs,
                           double* out);
  Product dots, combine;
};

struct ProductKernels {
  DenseProducts<float> single;
  DenseProducts<double> wide;
  const SparseProducts (*sparse)[2];  // by whether the values, and then the indices, have 64 bits
};

}  // namespace fusedloss
