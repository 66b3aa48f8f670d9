// The joint log-likelihoods of naive Bayes, and the decision of least expected loss.
#pragma once

#include <vector>

#include "keys/key.hpp"

namespace fusedloss {

// Writes the logarithm of each chosen mass's share of them all, with `smoothing` added to each. The
// masses lie `step` apart. Returns the end of what it wrote.
double* log_shares(const double* mass, std::int64_t step, const std::vector<std::int64_t>& chosen,
                   double smoothing, double* to);

// `joint` has a row of `classes` for each sample, and each starts as `prior`.

// Adds, for each feature, its table's row for its rank.
void categorical_joint(const std::vector<Key>& features,
                       const std::vector<std::vector<double>>& tables, const double* prior,
                       std::int64_t classes, double* joint);

// Adds the log density of each feature whose variance is above 0. `means` and `variances` have a
// row for each class. False if a feature is not finite.
bool gaussian_joint(const View& matrix, const double* means, const double* variances,
                    const double* prior, std::int64_t classes, double* joint);

// `costs` has a row of `actions` for each true class, or is null for 0-1 loss. Ties go to the
// lowest. False if a row holds NaN or +inf, or nothing but -inf, or if a cost is not finite.
bool least_risk(const double* joint, std::int64_t rows, std::int64_t classes, const double* costs,
                std::int64_t actions, std::int64_t* decisions);

}  // namespace fusedloss
