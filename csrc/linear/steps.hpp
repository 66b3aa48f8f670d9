// What a sweep does between its two products.
#pragma once

#include "linear/design.hpp"
#include "ops/any_loss.hpp"

namespace fusedloss {

// The targets of a design's rows. `losses` has one multiclass loss without weights of its own, or
// a pointwise one for each output. `weight` and `offset` may be null.
struct Targets {
  std::vector<const AnyLoss*> losses;
  View y;
  const double* weight;
  const double* offset;  // with a run of all the rows for each output
};

// `factor` x the sum of the weighted losses, and its gradient if that is not null.
Outcome linear_cost(const Design& design, const Targets& targets, std::int64_t outputs,
                    const double* parameters, double factor, double* gradient);

// `scores`, `slopes` and `curvature` have a run of all the rows for each output.
void linear_scores(const Design& design, std::int64_t outputs, const double* parameters,
                   double* scores);
void transposed_product(const Design& design, std::int64_t outputs, const double* slopes,
                        double* to);

// The Hessian of a row's scores is diag(q), less q q^T / sum(q) if the outputs are coupled.
void curvature_product(const Design& design, std::int64_t outputs, const double* curvature,
                       bool is_coupled, const double* direction, double* to);

}  // namespace fusedloss
