// A loss of either kind, for the operations that take both.
#pragma once

#include <variant>

#include "ops/multiclass.hpp"
#include "ops/pointwise.hpp"

namespace fusedloss {

using AnyLoss = std::variant<PointwiseLoss, MulticlassLoss>;

inline OfMean of_mean(const AnyLoss& loss) {
  const auto* pointwise = std::get_if<PointwiseLoss>(&loss);
  return pointwise ? pointwise->of_mean() : OfMean::kItself;
}

}  // namespace fusedloss
