// Coordinate descent on a quadratic plus an L1 term, and what its other forms share with it.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

namespace fusedloss {

inline double shrunk(double x, double by) {
  return std::copysign(std::max(std::abs(x) - by, 0.0), x);
}

// In four parts, so that no addition waits for the last.
template <class Term> double sum_over(std::int64_t e, std::int64_t end, const Term& term) {
  double a = 0, b = 0, c = 0, d = 0;
  for (; e + 4 <= end; e += 4) a += term(e), b += term(e + 1), c += term(e + 2), d += term(e + 3);
  for (; e < end; ++e) a += term(e);
  return (a + b) + (c + d);
}

// Keeps `gradient` equal to that of the quadratic at `x`. The Hessian is symmetric, with a
// positive diagonal.
inline void descend_coordinates(std::int64_t size, const double* __restrict hessian,
                                const double* strengths, int sweeps, double* __restrict x,
                                double* __restrict gradient) {
  for (int sweep = 0; sweep < sweeps; ++sweep) {
    for (std::int64_t j = 0; j < size; ++j) {
      const double* row = hessian + j * size;
      const double next = shrunk(x[j] - gradient[j] / row[j], strengths[j] / row[j]);
      const double change = next - x[j];
      if (change == 0) continue;
      x[j] = next;
      for (std::int64_t i = 0; i < size; ++i) gradient[i] += change * row[i];
    }
  }
}

}  // namespace fusedloss
