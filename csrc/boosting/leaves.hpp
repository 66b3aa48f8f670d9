// Tells the leaves of a host's last tree apart by how far it moved each row's score. No host says
// which leaf a row of its binned data is in, at less than the cost of growing the tree.
#pragma once

#include <cstdint>
#include <vector>

#include "arrays/view.hpp"
#include "runtime/buffer.hpp"

namespace fusedloss {

// The host's scores: float32 or float64 now, and in dense float64 as they were when last seen.
struct HostScores {
  View now, before;

  double* seen() const { return reinterpret_cast<double*>(before.data); }
};

// The rows that moved equally, within rounding. Leaves of one value count as one.
struct Leaves {
  // Rounding may spread a leaf's rows over neighbouring cells.
  struct Cell {
    std::int64_t leaf, start;
  };
  std::vector<Cell> cells;
  Buffer<std::int32_t> cell_of_row;
  // By rising move. Leaf k has the moves from edges[k - 1] to edges[k]. Sorted by cell, its rows
  // would have the places from starts[k] to starts[k + 1].
  std::vector<double> moves, edges;
  std::vector<std::int64_t> starts;
};

// Both bring `seen` up to date. The first throws std::domain_error unless the scores are finite.
Leaves find_leaves(const HostScores& host);
// Adds the step of each row's leaf to its score.
void follow_leaves(const HostScores& host, const double* edges, const double* steps,
                   std::int64_t leaves, double* scores);

}  // namespace fusedloss
