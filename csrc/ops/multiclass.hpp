// A multiclass loss of whole arrays, with its weights and reduction.
#pragma once

#include <optional>
#include <vector>

#include "kernels/row_formula_table.hpp"
#include "ops/call_terms.hpp"

namespace fusedloss {

struct MulticlassLoss {
  const RowFormulaEntry* formula;
  std::vector<double> parameters;
  std::vector<double> class_weights;  // empty if all are 1
  std::optional<double> ignored_label;
  double slack;  // see RowParameters
  Shaping shaping;
  // In place of the class weights, if the formula `has_factors`.
  std::vector<double> wide_factors = {};
  std::vector<float> single_factors = {};

  // Whether the arithmetic is float32.
  bool is_single(const View& y, const View& z) const;

  // The last axis of the predictions has the classes, and `rows` is a traversal of the others. The
  // targets are shaped like either. Their mask, the weights and the values have no class axis.
  Outcome evaluate(const Arrays& arrays, const Traversal& rows, Reduction reduction) const;
};

}  // namespace fusedloss
