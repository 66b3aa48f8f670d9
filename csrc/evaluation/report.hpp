// What is worked out from the Statistics of finished evaluations.
#pragma once

#include <vector>

#include "evaluation/evaluation.hpp"

namespace fusedloss {

// Measures run over the losses, model after model. There is one cohort, or one for each loss.
struct Report {
  Statistics of;
  std::int64_t cohorts, measures, groups;
};

// `functions` has one for each loss.
void standard_errors(const Report& report, const std::vector<OfMean>& functions, double* to);

// Adds each group of `more` to the group `place[g]` of `sum`. The places must differ.
void add_report(const Report& sum, const Report& more, const std::int64_t* place,
                const std::vector<OfMean>& functions);

}  // namespace fusedloss
