// The interface of the multiclass kernels: one sweep of a row formula over a rectangle of cells.
#pragma once

#include <cstddef>
#include <cstdint>

#include "formulas/row_formula.hpp"
#include "kernels/pointwise.hpp"

namespace fusedloss {

constexpr std::size_t kMostTileRows = 512;

// What is known of each row of a tile. The padding keeps the arrays in different cache sets. Where
// the targets are logits, `label` is their peak.
template <class T> struct RowState {
  using Column = T[kMostTileRows + 16];
  alignas(64) Column label, weight, peak, mark, value, share;
  Column sums[kMostSums], slopes[kMostSlopes];
};

// A grid of numbers; `step` is the distance between the starts of its contiguous runs.
template <class T> struct Grid {
  T* data = nullptr;
  std::ptrdiff_t step = 0;
};

// For lanes across rows, each class is a run of `rows` numbers, a multiple of kLargestPack. For
// lanes along rows, each row is a run of at least a pack of classes, unread if its weight is 0.
template <class T> struct Panel {
  Grid<const T> z, target;    // no target for class indices
  Grid<T> stash, grad, hess;  // the stash may be the gradient, and either output may be z
  std::size_t rows = 0, first_class = 0, classes = 0;
  RowParameters parameters;
  Grid<const T> upcoming;  // memory in the shape of z that is worth prefetching
};

// `peak` raises the state's peak. `gather` overwrites its mark and sums.
template <class T> struct Sweeps {
  using Sweep = void (*)(const Panel<T>&, RowState<T>&);
  Sweep peak, gather, spread;
};

// If the sum is not finite, some row is not to be trusted.
struct TileSum {
  double sum, largest_sum_gap;
};

template <class T> struct RowKernels {
  std::int64_t pack_size;
  Sweeps<T> across, along;
  // Sets the weighted values, the shares (weight x factor) and the slopes of whole packs of rows.
  TileSum (*finish)(RowState<T>&, std::size_t rows, RowParameters, double factor);
};

// Indexed by whether the targets are class indices.
struct MulticlassKernels {
  RowKernels<float> single[2];
  RowKernels<double> wide[2];
};

// Between `rows` dense rows of `classes` numbers, and a grid with a run for each class.
template <class T> struct Transposes {
  void (*to_columns)(const T* from, Grid<T> to, std::size_t rows, std::size_t classes);
  void (*to_rows)(Grid<const T> from, T* to, std::size_t rows, std::size_t classes);
};

struct Transposers {
  Transposes<float> single;
  Transposes<double> wide;
};

}  // namespace fusedloss
