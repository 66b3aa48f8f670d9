// Friedman's boosting, for a loss of residuals: a tree grows on the gradient, and each of its
// leaves then steps towards its best constant.
#pragma once

#include "boosting/leaves.hpp"
#include "ops/pointwise.hpp"

namespace fusedloss {

struct Residuals {
  const PointwiseLoss& loss;
  // Beyond this size a residual pulls less and less. It is infinite for a convex loss.
  double reach;
  double* values;
  const double* weights;  // or null
  std::int64_t count;
};

// Each doubling of a residual from `typical` adds `share` to its gradient, so that leaves whose
// rows all pull alike still differ in value if they are differently far from their targets.
struct Marking {
  double typical;
  float share;
};

// `scale` times the weighted gradient, with residuals cut at the reach so that far rows still pull.
void growth_gradient(const Residuals& rows, Marking marking, double scale, float* gradient);

// The constant that brings the rows' cost about to its lowest, or to a low near their middle. A
// tree seeks out pockets of outliers, so it goes past `doubted` only as far as the rows clearly
// pull.
double leaf_step(const Residuals& rows, double doubted);

// A leaf takes the share of that step which the host took of its mean gradient times `scale`, up to
// `rate`, so that the host's regularisers apply. If `keeps_order`, steps rise as the host's moves
// do, which preserves any monotone constraint.
struct Pace {
  double scale, rate, doubted;
  double grain;  // of the host's sum of leaves, which would lose any finer part of a step
  bool keeps_order;
};

// Returns each leaf's step, and adds it to the residuals.
std::vector<double> refit_leaves(const Residuals& rows, const Leaves& leaves, const Pace& pace);

}  // namespace fusedloss
