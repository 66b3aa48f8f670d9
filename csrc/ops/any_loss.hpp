// A loss of either kind, for the operations that take both.
#pragma once

#include <variant>

#include "ops/multiclass.hpp"
#include "ops/pointwise.hpp"

namespace fusedloss {

using AnyLoss = std::variant<PointwiseLoss, MulticlassLoss>;

}  // namespace fusedloss
