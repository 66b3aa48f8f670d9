// The most frequent label in each column of a table.
#pragma once

#include "keys/key.hpp"

namespace fusedloss {

// Totals over the columns. The mode is the lowest rank, in a tie.
struct Votes {
  std::int64_t for_truth = 0, for_mode = 0, modes_off_ideal = 0;
};

// `labels` is a vector of `rounds` rows of `columns`. The other ranks may be outside its range.
Votes count_votes(const Key& labels, std::int64_t rounds, std::int64_t columns,
                  const std::int32_t* truth, const std::int32_t* ideal);

}  // namespace fusedloss
