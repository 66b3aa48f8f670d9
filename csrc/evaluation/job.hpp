// What an evaluation is asked: the moments, in each group, of several measures.
#pragma once

#include <vector>

#include "keys/key.hpp"
#include "ops/any_loss.hpp"

namespace fusedloss {

// A multiple of one loss of one array of predictions.
struct Term {
  std::size_t predictions;
  const AnyLoss* loss;
  double coefficient;
};

// A sum of terms, which gives a number for each row. Most measures are one loss of one model.
using Measure = std::vector<Term>;

// Measures whose rows weigh the same. A multiclass loss may bring its own weights, which the losses
// of the terms then lack.
struct Cohort {
  const MulticlassLoss* weigher;
  std::vector<Measure> measures;
};

struct EvaluationJob {
  MaskedView y, weight;  // the target's mask has one flag for each row
  std::vector<MaskedView> predictions;
  std::vector<Cohort> cohorts;
  Measure baseline;  // is subtracted from every measure
  std::vector<Key> keys;
  bool omits_missing;

  std::int64_t rows() const { return y.values.shape[0]; }
  // The combinations of the keys' ranks. A group is a slot that has rows.
  std::int64_t slots() const {
    std::int64_t product = 1;
    for (const Key& key : keys) product *= key.range.size;
    return product;
  }
  bool is_weighted(const Cohort& cohort) const {
    return weight.values || omits_missing || cohort.weigher;
  }
};

inline OfMean of_mean(const Measure& measure) { return of_mean(*measure[0].loss); }

}  // namespace fusedloss
