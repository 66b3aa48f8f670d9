// The impurity of the parts of a partition, from the weight of each class in each.
#pragma once

#include <cstdint>
#include <string_view>

namespace fusedloss {

// The combinations of a part and a class that have weight, in the order of their parts.
struct Cells {
  const std::int64_t *part, *label;
  const double* mass;
  std::int64_t count;
};

struct Impurity {
  double sum;  // over the parts, of weight x impurity
  double weight;
  std::int64_t parts;
};

// The criterion is "gini", "misclassification", or else entropy in bits.
Impurity impurity_of(const Cells& cells, std::string_view criterion);

struct Gain {
  double information, own_entropy;  // the second is that of the parts
};

Gain gain_of(const Cells& cells, std::int64_t classes);

}  // namespace fusedloss
