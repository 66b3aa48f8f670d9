// Weighted counts and moments by class, each from one pass.
#pragma once

#include <vector>

#include "keys/key.hpp"

namespace fusedloss {

// `weight` is null if all are 1.

// For each feature in turn, a table of (its ranks, the classes); with none, just the classes.
void cross_tables(const Key& classes, const std::vector<Key>& features, const double* weight,
                  double* tables);

// For each class: its weight, the mean of each column, and each one's sum of squared deviations.
// `less`, if present, is first subtracted from the matrix, which may be a vector.
void class_moments(const Key& classes, const View& matrix, const View& less, const double* weight,
                   double* moments);

// The rows in the order of their ranks, and where each rank ends.
void sort_rows(const Key& key, std::int64_t* rows, std::int64_t* ends);

}  // namespace fusedloss
