// The best threshold on any feature, by an exact scan of each in sorted order.
#pragma once

#include <string_view>

#include "arrays/view.hpp"

namespace fusedloss {

// Has either `classes` ranks or centred `targets`. Rows of weight 0 are left out.
struct SplitJob {
  View matrix;
  const std::int32_t* ranks;
  std::int64_t classes;
  const double *targets, *weight;
  std::int64_t least_leaf;
};

struct Split {
  std::int64_t feature = -1;    // if there is no split
  double below = 0, above = 0;  // the neighbouring values that it parts
  double gain = 0;
  bool is_valid = true;  // false if a feature is not finite
};

// Throws std::invalid_argument for an unknown criterion.
Split best_split(const SplitJob& job, std::string_view criterion);

}  // namespace fusedloss
