// A pointwise loss of whole arrays, with its weights and reduction.
#pragma once

#include "ops/pass.hpp"

namespace fusedloss {

struct PointwiseLoss {
  BoundFormula formula;

  // Throws std::invalid_argument unless the formula takes these parameters and has any curvature.
  PointwiseLoss(std::string_view name, std::vector<double> parameters,
                std::optional<Shaping> shaping, Interval targets, Interval predictions,
                const std::vector<double>& levels);

  OfMean of_mean() const { return formula.entry->of_mean; }
  // Whether the cost is the mean itself, so that the values of elements mean something.
  bool is_additive() const { return of_mean() == OfMean::kItself; }

  // Whether the arithmetic is float32.
  bool is_single(Dtype y, Dtype z) const;

  // `traversal` is that of the predictions.
  Outcome evaluate(const Arrays& arrays, const Traversal& traversal, Reduction reduction) const;
};

}  // namespace fusedloss
