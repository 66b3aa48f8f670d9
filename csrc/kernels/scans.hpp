// Small reductions over a block, which come before the work of a call.
#pragma once

#include <cstddef>

namespace fusedloss {

struct ScanKernels {
  // Widens `ends`, a lowest and a highest number, to cover whole packs of values. False if one is
  // NaN.
  bool (*cover)(const double* values, std::size_t count, double* ends);
  // Adds to each row's sum its masses times the weights, or NaN if a mass is not in [0, 1].
  void (*weigh_masses)(const double* masses, const double* weight, std::size_t rows,
                       std::size_t width, double* sums);
};

}  // namespace fusedloss
