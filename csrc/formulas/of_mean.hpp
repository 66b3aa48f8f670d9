// A cost that is a function of the mean of a formula's values. Such a cost has no other reduction.
#pragma once

#include <cmath>

namespace fusedloss {

enum class OfMean { kItself, kRoot };

template <class N> N cost_of_mean(OfMean function, N mean) {
  using std::sqrt;
  return function == OfMean::kRoot ? sqrt(mean < 0.0 ? N(0.0) : mean) : mean;
}

template <class N> N mean_of_cost(OfMean function, N cost) {
  return function == OfMean::kRoot ? cost * cost : cost;
}

// The relative change in the cost for a relative change in the mean.
constexpr double elasticity(OfMean function) { return function == OfMean::kRoot ? 0.5 : 1; }

}  // namespace fusedloss
