// The most frequent label in each column of a table.
#pragma once

#include "keys/key.hpp"

namespace fusedloss {

// For each column: the rank of its mode (the lowest, in a tie), the mode's votes, and the votes
// for the rank that `truth` names, which may be -1.
struct Votes {
  std::int32_t *mode, *for_mode, *for_truth;
};

// `labels` is a vector of `rounds` rows of `columns`.
void count_votes(const Key& labels, std::int64_t rounds, std::int64_t columns,
                 const std::int32_t* truth, const Votes& votes);

}  // namespace fusedloss
