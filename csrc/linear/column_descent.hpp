// A proximal Newton step by coordinate descent on the columns themselves, where there are too many
// for a Hessian. Anderson's extrapolation speeds it up (Bertrand and Massias 2021).
#pragma once

#include "linear/sparse.hpp"

namespace fusedloss {

// A quadratic with the Hessian X^T diag(curvature) X + diag(l2), plus an L1 term.
struct ColumnProblem {
  std::int64_t count;
  const std::int64_t* columns;
  const double* curvature;
  const double *gradient, *l1, *l2;  // for each of `columns`
  bool has_intercept;
  double intercept_gradient;
  // It stops where a sweep moves `forcing` times as far as the first did.
  double forcing;
  std::int64_t sweeps;
};

struct ColumnStep {
  double intercept;
  bool is_solved;
};

// Moves the coefficients of the columns towards the minimum.
ColumnStep descend_columns(const SparseDesign& by_columns, const ColumnProblem& problem,
                           double* coefficients);

}  // namespace fusedloss
