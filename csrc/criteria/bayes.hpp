// The joint log-likelihoods of naive Bayes, and the decision of least expected loss.
#pragma once

#include <vector>

#include "keys/key.hpp"

namespace fusedloss {

// `joint` has a row of `classes` for each sample, and each starts as `prior`.

// Adds, for each feature, its table's row for its rank.
void categorical_joint(const std::vector<Key>& features, const std::vector<const double*>& tables,
                       const double* prior, std::int64_t classes, double* joint);

// Subtracts the sum of ((x - mean) scale)^2, where both have a row for each class. False if a
// feature is not finite.
bool gaussian_joint(const View& matrix, const double* means, const double* scales,
                    const double* prior, std::int64_t classes, double* joint);

// `costs` has a row of `actions` for each true class, or is null for 0-1 loss. Ties go to the
// lowest. False if a row holds NaN or +inf, or nothing but -inf.
bool least_risk(const double* joint, std::int64_t rows, std::int64_t classes, const double* costs,
                std::int64_t actions, std::int64_t* decisions);

}  // namespace fusedloss
