// The mean of a pointwise formula down each column of a table, in one read.
#pragma once

#include "ops/pointwise.hpp"

namespace fusedloss {

// `weight` has one for each row, or is absent. False for bad input.
bool column_means(const PointwiseLoss& loss, const View& y, const View& z, const View& weight,
                  double* means);

}  // namespace fusedloss
