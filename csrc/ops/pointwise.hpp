// A pointwise loss of whole arrays, with its weights and reduction.
#pragma once

#include "ops/pass.hpp"

namespace fusedloss {

struct PointwiseLoss {
  BoundFormula formula;
  bool is_root_of_mean;

  PointwiseLoss(std::string_view name, Parameters parameters, Interval targets,
                Interval predictions, const std::vector<double>& levels);

  // Whether the arithmetic is float32.
  bool is_single(Dtype y, Dtype z) const;

  // `traversal` is that of the predictions.
  Outcome evaluate(const Arrays& arrays, const Traversal& traversal, Reduction reduction) const;
};

}  // namespace fusedloss
