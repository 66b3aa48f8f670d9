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

// A power of two that grows as the root of the size: enough for the threads, few enough to be free.
inline std::int64_t chunk_count(std::int64_t elements) {
  std::int64_t chunks = 1;
  for (elements /= 2048; elements > 0 && chunks < 512; elements /= 4) chunks *= 2;
  return chunks;
}

// Cuts [0, size) into even chunks at multiples of `unit`, has `run(worker, begin, end)` tally each,
// and adds the tallies in order. The cuts do not depend on the threads, so neither do the bits.
// Each thread makes one worker.
template <class MakeWorker, class Run>
Tally tally_chunks(std::int64_t size, std::int64_t unit, std::int64_t chunks, int threads,
                   const MakeWorker& make_worker, const Run& run) {
  const std::int64_t units = (size + unit - 1) / unit;
  chunks = std::min(chunks, units);
  const auto cut = [&](std::int64_t i) { return std::min(size, units * i / chunks * unit); };
  Tally total;
  if (threads == 1 || chunks <= 1) {
    auto worker = make_worker();
    if (chunks <= 1) return run(worker, 0, size);
    for (std::int64_t i = 0; i < chunks; ++i) total.add(run(worker, cut(i), cut(i + 1)));
    return total;
  }
  std::vector<Tally> tallies(chunks);
  // Few chunks mean short ones, which stay with the core that has their memory in cache.
  const bool shares_chunks = chunks >= 64;
  Tasks tasks(shares_chunks ? chunks : 0);
  run_ranges(chunks, threads, [&](std::int64_t first, std::int64_t last) {
    auto worker = make_worker();
    const auto run_chunk = [&](std::int64_t i) { tallies[i] = run(worker, cut(i), cut(i + 1)); };
    if (shares_chunks) return tasks.take_from(first, last, run_chunk);
    for (std::int64_t i = first; i < last; ++i) run_chunk(i);
  });
  for (const Tally& tally : tallies) total.add(tally);
  return total;
}

template <class Run>
Tally tally_chunks(std::int64_t size, std::int64_t unit, std::int64_t chunks, int threads,
                   const Run& run) {
  return tally_chunks(
      size, unit, chunks, threads, [] { return 0; },
      [&](int, std::int64_t begin, std::int64_t end) { return run(begin, end); });
}

}  // namespace fusedloss
