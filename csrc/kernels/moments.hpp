// The running statistics of losses in groups, and the kernels that add rows to them.
//
// With weights w, a group keeps sum(w l), the centre c = sum(w^2 l) / sum(w^2), and the spread
// sum(w^2 (l - c)^2). The last two are updated from differences (West 1979), so nothing cancels.
#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "simd/pair.hpp"

namespace fusedloss {

// Of one row, or of several.
template <class N> struct Moments {
  N total, centre, spread;
};

// How far a newcomer pulls the centre, and what its squared distance from it adds to the spread.
// One that outweighs its group has a negative pull, which counts back from its own centre: the old
// centre may be so far off that a step from there would lose the new one's digits.
template <class N> struct Arrival {
  N pull, gain;
};

constexpr double kLeastStay = 0x1p-500;

// From the sums of squared weights: the group's so far, and the newcomer's. Among equal weights
// nothing outweighs a group that has rows.
template <bool Weighted, class N> FL_INLINE Arrival<N> arrival(const N& before, const N& own) {
  if constexpr (std::is_same_v<N, double>) {
    const double after = before + own, pull = own == 0 ? 0 : own / after, stay = before / after;
    if constexpr (!Weighted) return {pull, before * pull};
    return {own > before ? -(stay > kLeastStay ? stay : kLeastStay) : pull, before * pull};
  } else {
    const N inverse = reciprocal(max(before + own, N::tiny())), pull = own * inverse;
    if constexpr (!Weighted) return {pull, before * pull};
    return {select(own > before, -max(before * inverse, kLeastStay), pull), before * pull};
  }
}

// One group's moments of several measures, side by side so that a register holds one of each.
template <class N, int Width> struct Bundle {
  N high[Width], low[Width], centre[Width], spread[Width];
};

// Takes in a newcomer's centre, but not its own spread.
template <bool Weighted, bool HasFma, class N>
FL_INLINE void recentre(N& centre, N& spread, N own_centre, Arrival<N> arrival) {
  const N distance = own_centre - centre;
  const N start = Weighted && arrival.pull < 0.0 ? own_centre : centre;
  if constexpr (HasFma) {
    centre = std::fma(arrival.pull, distance, start);
    spread = std::fma(arrival.gain * distance, distance, spread);
  } else {
    centre = start + arrival.pull * distance;
    spread = spread + arrival.gain * distance * distance;
  }
}

// And its total. `low` is exact unless a term exceeds the total so far, as in LaneSum.
template <bool Weighted, bool HasFma, class N>
FL_INLINE void absorb(N& high, N& low, N& centre, N& spread, N total, N own_centre,
                      Arrival<N> arrival) {
  const N next = high + total;
  low = low + ((high - next) + total);
  high = next;
  recentre<Weighted, HasFma>(centre, spread, own_centre, arrival);
}

constexpr int kWidestBundle = 8;
// Kernels read this many slots past their last row, to prefetch.
constexpr std::size_t kSlotPadding = 64;

// Memory to prefetch while a kernel works in cache: `step` bytes of each stream for every 8 rows.
struct Upcoming {
  struct Stream {
    std::uintptr_t address;
    std::size_t step;
  };
  static constexpr int kMostStreams = 12;
  Stream streams[kMostStreams];
  int count = 0;

  void add(const void* address, std::size_t step) {
    if (address && count < kMostStreams)
      streams[count++] = {reinterpret_cast<std::uintptr_t>(address), step};
  }
  void skip(std::size_t rows) {
    for (int s = 0; s < count; ++s) streams[s].address += rows * streams[s].step / 8;
  }
  // For one of several kernels that each go over the same rows, so that memory is never idle.
  void keep_share(std::size_t index, std::size_t shares, std::size_t rows) {
    skip(rows * index / shares);
    for (int s = 0; s < count; ++s) streams[s].step = (streams[s].step + shares - 1) / shares;
  }
};

// Rows that go to their groups one at a time, in arrays padded to a pack. `weight` is null if all
// are 1.
struct Scatter {
  const std::int32_t* slot;
  const double* weight;
  double *pull, *gain;
  std::size_t count;
  bool is_far;  // the tables do not fit in cache
  // Rows without weights that go to only one bundle are counted here on the way, and not enrolled.
  double* counts;
};

struct WeightTables {
  double *rows, *squares;
  Pair<double>* sums;
};

// A key column whose values, less `lowest`, index `ranks`; or are the ranks, if there are none.
struct KeyRange {
  std::int64_t lowest;
  std::int32_t extent, size;
  const std::int32_t* ranks;
};

struct Screening {
  std::int64_t left_out;
  bool is_valid;
};

// Sets each slot to slot x size + the key's rank. False if a key is outside the range.
template <class Integer>
using KeyAdder = bool (*)(const Integer* key, KeyRange, bool is_first, std::int32_t* slot,
                          std::size_t count);

struct MomentKernels {
  KeyAdder<std::int32_t> add_short_key;
  KeyAdder<std::int64_t> add_long_key;
  std::size_t (*count_changes)(const std::int32_t* slot, std::size_t count);
  // Zeroes the weights whose target is NaN, and sets `counts` to whether a weight is positive.
  Screening (*screen)(const double* target, double* weight, double* counts, std::size_t count);

  // Of one run, from arrays padded by a pack. `sum` is sum(l), or NaN if it is not known.
  Moments<double> (*describe)(const double* values, const double* weight, std::size_t count,
                              double sum, double squares, const Upcoming&);

  // Adds the rows' weights to their groups, and sets their pulls and gains.
  void (*enrol)(const Scatter&, WeightTables);
  // Entry k is for bundles of width 2^k, with that many values in each row.
  void (*scatter[4])(const Scatter&, const double* values, double* bundles, const Upcoming&);
};

}  // namespace fusedloss
