// What a pass over the data adds up, and the fixed order in which it does so on any number of
// threads.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <vector>

#include "kernels/pointwise.hpp"
#include "runtime/threads.hpp"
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

  Unbounded value() const {
    return has_extreme_ ? ordinary_.rounded() + extreme_.rounded() : Unbounded(ordinary_.rounded());
  }

 private:
  template <class V> static void accumulate(Pair<V>& sum, V term) {
    const Pair<V> next = exact_sum(sum.high, term);
    sum = {next.high, sum.low + next.low};
  }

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

  void add(const Fault& other) {
    if (std::uint64_t(other.prediction_index) < std::uint64_t(prediction_index)) *this = other;
    found |= other.found;
  }
};

struct Tally {
  Total loss, weight;
  unsigned codings = kEitherCoding;
  Fault fault;

  bool is_valid() const { return codings != 0 && !fault.found; }

  void add(const Tally& other) {
    loss.add(other.loss);
    weight.add(other.weight);
    codings &= other.codings;
    fault.add(other.fault);
  }
};

// Cuts [0, size) into chunks of whole blocks, has `run(begin, end)` tally each, and adds the
// tallies in order. The cuts depend on the sizes alone, so the bits do not depend on the threads.
template <class Run>
Tally tally_chunks(std::int64_t size, std::int64_t block, int threads, const Run& run) {
  if (size <= block) return run(0, size);
  constexpr std::int64_t most_chunks = 512;
  const std::int64_t chunk = ((size - 1) / block / most_chunks + 1) * block;
  std::vector<Tally> tallies((size - 1) / chunk + 1);
  run_ranges(tallies.size(), threads, [&](std::int64_t first, std::int64_t last) {
    for (std::int64_t i = first; i < last; ++i)
      tallies[i] = run(i * chunk, std::min(size, (i + 1) * chunk));
  });
  Tally total;
  for (const Tally& tally : tallies) total.add(tally);
  return total;
}

}  // namespace fusedloss
