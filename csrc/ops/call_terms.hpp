// The terms in which every operation is asked for a loss, and answers.
#pragma once

#include <limits>
#include <stdexcept>
#include <string>

#include "arrays/view.hpp"
#include "ops/tally.hpp"

namespace fusedloss {

enum class Reduction { kMean, kSum, kNone };

struct Interval {
  double lowest = -std::numeric_limits<double>::infinity();
  double highest = std::numeric_limits<double>::infinity();

  bool holds(double x) const { return x >= lowest && x <= highest; }
};

// The weight's shape is a leading part of the shape of the others. Any array may be absent.
struct Arrays {
  MaskedView y, z, weight;
  View values, grad, hess;
  // Shaped like a leading part of the gradient, which they multiply before it is rounded.
  View grad_factors = {};

  bool overwrites_z() const {
    const char* data = z.values.data;
    return data && (data == values.data || data == grad.data || data == hess.data);
  }
};

inline bool is_single_or_half(Dtype dtype) {
  return dtype == kFloat32 || dtype == kFloat16 || dtype == kBfloat16;
}

inline bool has_single_arithmetic(Dtype y, Dtype z, bool has_labels) {
  const bool is_long_integer = y == kInt32 || y == kInt64 || y == kUint32 || y == kUint64;
  return is_single_or_half(z) && y != kFloat64 && y != kLongDouble &&
         (has_labels || !is_long_integer);
}

template <class Entry> void check_parameter_count(const Entry& formula, std::size_t count) {
  if (count == std::size_t(formula.parameter_count)) return;
  throw std::invalid_argument(
      "the formula " + std::string(formula.name) + " has a parameter_count of " +
      std::to_string(formula.parameter_count) + ", but was given " + std::to_string(count));
}

// See Block.
struct Scaling {
  Unbounded weight_scale = 1.0, factor = 1.0;
};

// A power of two brings the weights to about 1, so that no weighted loss underflows needlessly.
inline Scaling mean_scaling(Unbounded total_weight, std::int64_t size) {
  const Unbounded scale(1, Unbounded(double(size)).exponent() - total_weight.exponent());
  return {scale, 1.0 / (total_weight * scale)};
}

// A fault with no bad element to show for it is a mean of nothing.
struct Outcome {
  double value = 0;
  Fault fault = {};
  double largest_sum_gap = 0;
};

inline Outcome failure(Fault fault) {
  fault.found = true;
  return {0, fault};
}

}  // namespace fusedloss
