// What is known of each formula apart from any instruction set, in the catalogue's order.
#pragma once

#include <string_view>

#include "formulas/formula.hpp"
#include "simd/unbounded.hpp"

namespace fusedloss {

struct FormulaEntry {
  std::string_view name;
  int index;
  Labels labels;
  int parameter_count, cost;
  bool saturates, squares;
  OfMean of_mean;
  // The formula on one valid element, however extreme. The derivatives are multiplied by `share`.
  using Run = Terms<Unbounded> (*)(Parameters, double y, double z, Unbounded share);
  Run unbounded, unbounded_curved;  // the second is null if there is no curvature
};

// Throws std::invalid_argument for an unknown name.
const FormulaEntry& find_formula(std::string_view name);

}  // namespace fusedloss
