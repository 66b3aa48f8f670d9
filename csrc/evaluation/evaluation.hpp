// Many losses of many models in many groups, from one read of each array.
#pragma once

#include <functional>

#include "evaluation/job.hpp"

namespace fusedloss {

// The last axis of each array has the groups, in the order of their slots. With W = sum(w):
struct Statistics {
  std::int64_t *slot, *omitted;
  // For each cohort: the rows of positive weight, W, and sqrt(sum(w^2)) / W.
  std::int64_t* count;
  double *weight, *concentration;
  // For each measure: sum(w l), that over W, the centre, and sqrt(spread / sum(w^2)). For a
  // function of a mean, the last three are given as that function of them, which float64 can always
  // hold.
  double *total, *mean, *centre, *deviation;
};

// `allocate` is called once the number of groups is known, on the calling thread. False for bad
// input.
bool evaluate(const EvaluationJob& job, const std::function<Statistics(std::int64_t)>& allocate);

}  // namespace fusedloss
