// Coordinate descent on a quadratic plus an L1 term.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

namespace fusedloss {

// Keeps `gradient` equal to that of the quadratic at `x`. The Hessian is symmetric, with a
// positive diagonal.
inline void descend_coordinates(std::int64_t size, const double* __restrict hessian,
                                const double* strengths, int sweeps, double* __restrict x,
                                double* __restrict gradient) {
  for (int sweep = 0; sweep < sweeps; ++sweep) {
    for (std::int64_t j = 0; j < size; ++j) {
      const double* row = hessian + j * size;
      const double free = x[j] - gradient[j] / row[j];
      const double next =
          std::copysign(std::max(std::abs(free) - strengths[j] / row[j], 0.0), free);
      const double change = next - x[j];
      if (change == 0) continue;
      x[j] = next;
      for (std::int64_t i = 0; i < size; ++i) gradient[i] += change * row[i];
    }
  }
}

}  // namespace fusedloss
