// The weighted errors of votes: those of nearest neighbours, and that of a boosting round.
#pragma once

#include "keys/key.hpp"

namespace fusedloss {

// `labels` is a vector of `rows` rows of `neighbours`. For each k, sums the weights of the rows
// whose first k labels do not elect `truth`. A tie elects the lowest rank.
void vote_errors(const Key& labels, std::int64_t rows, std::int64_t neighbours,
                 const std::int32_t* truth, const double* weight, double* errors);

// `missed` has the weight of each wrong row, and 0 for the others. It becomes the new weights, of
// which the wrong rows and the right ones each have half. Returns both of their old totals.
std::pair<double, double> rebalance(double* missed, const double* weight, std::int64_t rows);

}  // namespace fusedloss
