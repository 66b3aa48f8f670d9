// What is known of each formula apart from any instruction set, in the catalogue's order.
#pragma once

#include <string_view>

#include "losses/formula.hpp"
#include "simd/unbounded.hpp"

namespace fusedloss {

struct FormulaEntry {
  std::string_view name;
  int index;
  Labels labels;
  int cost;
  bool saturates, squares, is_root_of_mean;
  // The formula on one valid element, however extreme. The derivatives are multiplied by `share`.
  Terms<Unbounded> (*unbounded)(Parameters, double y, double z, Unbounded share);
};

// Throws std::invalid_argument for an unknown name.
const FormulaEntry& find_formula(std::string_view name);

}  // namespace fusedloss
