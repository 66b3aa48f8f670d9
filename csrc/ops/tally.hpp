// What a pass over the data adds up.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "kernels/pointwise.hpp"
#include "simd/pair.hpp"
#include "simd/unbounded.hpp"

namespace fusedloss {

// A compensated sum that cannot overflow.
class Total {
 public:
  void add(double term) {
    if (std::abs(term) > 0x1p900) return add(Unbounded(term));
    accumulate(ordinary_, term);
  }

  void add(Unbounded term) {
    accumulate(extreme_, term);
    has_extreme_ = true;
  }

  void add(const Total& other) {
    accumulate(ordinary_, other.ordinary_.high);
    ordinary_.low += other.ordinary_.low;
    if (other.has_extreme_) add(other.extreme_.rounded());
  }

  // The sum in float64, or NaN if there are extreme terms.
  double ordinary() const { return has_extreme_ ? NAN : ordinary_.rounded(); }

  Unbounded value() const {
    return has_extreme_ ? ordinary_.rounded() + extreme_.rounded() : Unbounded(ordinary_.rounded());
  }

 private:
  Pair<double> ordinary_{};
  Pair<Unbounded> extreme_{};
  bool has_extreme_ = false;
};

// Bad input. Python words the error, and can find its place unless the predictions were
// overwritten.
struct Fault {
  bool found = false;
  std::int64_t prediction_index = -1;  // in C order
  double prediction = 0;
  bool is_of_row = false;  // the index is then that of a row's first class, and the value its sum

  void add(const Fault& other) {
    if (std::uint64_t(other.prediction_index) < std::uint64_t(prediction_index)) *this = other;
    found |= other.found;
  }
};

struct Tally {
  Total loss, weight;
  unsigned codings = kEitherCoding;
  double largest_sum_gap = 0;
  Fault fault;

  bool is_valid() const { return codings != 0 && !fault.found; }

  void add(const Tally& other) {
    loss.add(other.loss);
    weight.add(other.weight);
    codings &= other.codings;
    largest_sum_gap = std::max(largest_sum_gap, other.largest_sum_gap);
    fault.add(other.fault);
  }
};

}  // namespace fusedloss
