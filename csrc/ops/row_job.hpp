// The arrays of one multiclass call, and the work on them that goes a row at a time in float64.
#pragma once

#include "arrays/matrix.hpp"
#include "ops/multiclass.hpp"

namespace fusedloss {

struct RowJob {
  RowJob(const MulticlassLoss& loss, const Arrays& arrays, const Traversal& rows);

  // The products of sample, mask and class weights, times `scale`, of at most kMostTileRows rows.
  // NaN marks a row that needs a rescue.
  void read_weights(double* to, std::int64_t first_row, std::int64_t count, double scale) const;

  // The tally of the weights alone.
  Tally weigh() const;

  // Checks one row, and computes it in unbounded arithmetic if it is valid.
  void rescue(std::int64_t row, Tally& tally) const;

  const MulticlassLoss& loss;
  const Target& target;
  const Traversal& rows;
  const std::int64_t classes;
  const RowParameters parameters;
  const bool has_labels;
  const Source labels, sample_weight;
  const Operand row_mask, values;
  const Matrix z, distributions, grad, hess;
  const bool has_weights, overwrites_z;
  Scaling scaling;

 private:
  bool is_class(double label) const {
    return label >= 0 && label < double(classes) && label == double(std::int64_t(label));
  }
  bool is_about_one(double sum) const { return std::abs(sum - 1) <= loss.slack; }
  double mass_of(std::int64_t row) const;
  // NaN for an invalid target.
  void read_class_weights(double* to, const double* label, std::int64_t first_row,
                          std::int64_t count) const;
  // Unscaled. Sets a fault instead if the row's weight is invalid.
  Unbounded exact_weight(std::int64_t row, Fault& fault) const;
  Fault check(std::int64_t row, const RowAccess& access) const;
};

}  // namespace fusedloss
