// Coordinate ascent on the dual of a piecewise linear loss under an L2 penalty, one row at a time,
// with shrinking (Hsieh and others 2008).
#pragma once

#include "linear/sparse.hpp"

namespace fusedloss {

struct DualProblem {
  std::int64_t outputs;
  const double *l1, *l2;  // for each column; the second is positive, and may be infinite
  // Dense columns of variance 1, such as the intercept's, whose L2 strength is too weak for the
  // dual. Each row has `anchored` of them.
  std::int64_t anchored;
  const double *anchored_columns, *anchored_l2;
  const double* shares;  // of the cost, for each row
  // With one output, a row's loss is the largest piece of `label x score + shift`. With more, it is
  // the largest of `score + shift`, less that of its label.
  const double *labels, *shifts;
  std::vector<double> slopes, offsets;
  // It stops where the gap is at most `tol` times the value plus `least_value`, and the anchored
  // columns' gradient is at most `flat`; or after the work of so many passes.
  double tol, least_value, flat, passes;
};

struct DualEvidence {
  double relative_gap, anchored_slope;
  std::int64_t rounds;
};

// Both results have a row for each output, and `anchored` is also the start.
DualEvidence descend_dual(const SparseDesign& by_rows, const DualProblem& problem,
                          double* coefficients, double* anchored);

}  // namespace fusedloss
