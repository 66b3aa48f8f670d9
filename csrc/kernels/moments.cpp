// The loops of grouped evaluation. The plain ones are written for the compiler to vectorise.
#include "kernels/moments.hpp"

#include <limits>

#include "simd/pack.hpp"
#include "simd/sum.hpp"

namespace fusedloss::FL_TARGET {
namespace {

using V = Pack<double>;
// Measured: this many rows of work hide a miss to memory.
constexpr std::size_t kRowsAhead = 64;

template <class Integer>
bool add_key(const Integer* __restrict key, KeyRange range, bool is_first,
             std::int32_t* __restrict slot, std::size_t count) {
  using Offset = std::make_unsigned_t<Integer>;
  const Offset lowest = Offset(range.lowest);
  const std::uint32_t last = range.extent - 1;
  Offset outside = 0;
  const auto place = [&](auto store) FL_INLINE_LAMBDA {
    for (std::size_t i = 0; i < count; ++i) {
      const Offset offset = Offset(key[i]) - lowest;
      const std::uint32_t index = std::uint32_t(offset) < last ? std::uint32_t(offset) : last;
      outside |= offset ^ index;
      store(i, std::int32_t(index));
    }
  };
  const std::int32_t size = is_first ? 0 : range.size;
  if (range.ranks) {
    place([&](std::size_t i, std::int32_t index)
              FL_INLINE_LAMBDA { slot[i] = slot[i] * size + range.ranks[index]; });
  } else if (is_first) {
    place([&](std::size_t i, std::int32_t index) FL_INLINE_LAMBDA { slot[i] = index; });
  } else {
    place([&](std::size_t i, std::int32_t index)
              FL_INLINE_LAMBDA { slot[i] = slot[i] * size + index; });
  }
  return outside == 0;
}

std::size_t count_changes(const std::int32_t* slot, std::size_t count) {
  std::uint32_t changes = 0;
  for (std::size_t i = 1; i < count; ++i) changes += slot[i] != slot[i - 1];
  return changes;
}

Screening screen(const double* __restrict target, double* __restrict weight,
                 double* __restrict counts, std::size_t count) {
  constexpr double largest = std::numeric_limits<double>::max();
  std::int64_t left_out = 0, invalid = 0;
  for (std::size_t i = 0; i < count && target; ++i)
    weight[i] = target[i] == target[i] ? weight[i] : 0;
  for (std::size_t i = 0; i < count; ++i) {
    left_out += weight[i] == 0;
    invalid |= !((weight[i] >= 0) & (weight[i] <= largest));
    counts[i] = weight[i] == 0 ? 0 : 1;
  }
  return {left_out, !invalid};
}

FL_INLINE void fetch(const Upcoming& upcoming, std::size_t eighths) {
  for (int s = 0; s < upcoming.count; ++s) {
    const Upcoming::Stream& stream = upcoming.streams[s];
    prefetch(stream.address + eighths * stream.step);
  }
}

// `visit(i, only)` is given a function that zeroes the lanes past the end.
template <class Visit> FL_INLINE void for_each_pack(std::size_t count, const Visit& visit) {
  std::size_t i = 0;
  for (; i + V::size <= count; i += V::size)
    visit(i, [](const V& x) FL_INLINE_LAMBDA { return x; });
  if (i == count) return;
  const auto is_inside = V::lane_numbers() < double(std::int64_t(count - i));
  visit(i, [&](const V& x) FL_INLINE_LAMBDA { return keep(is_inside, x); });
}

// The second sweep also corrects the centre, whose rounding would otherwise count as spread.
template <bool Weighted>
FL_INLINE Moments<double> describe_run(const double* values, const double* weight,
                                       std::size_t count, double total, double squares,
                                       const Upcoming& upcoming) {
  double lean = total;
  if (Weighted || total != total) {
    LaneSum<double> sum, lean_sum;
    for_each_pack(count, [&](std::size_t i, const auto& only) FL_INLINE_LAMBDA {
      const V w = Weighted ? only(V::load(weight + i)) : V(1.0);
      const V term = Weighted ? w * only(V::load(values + i)) : only(V::load(values + i));
      sum.add(term);
      if constexpr (Weighted) lean_sum.add_exact(w * term);
    });
    total = sum.total();
    lean = Weighted ? lean_sum.total() : total;
  }
  if (squares == 0) return {total, 0, 0};
  const double centre = lean / squares;
  V first = 0.0, second = 0.0;
  for_each_pack(count, [&](std::size_t i, const auto& only) FL_INLINE_LAMBDA {
    for (int s = 0; s < upcoming.count; ++s) {
      const Upcoming::Stream& stream = upcoming.streams[s];
      const auto address = stream.address + i / 8 * stream.step;
      for (std::size_t line = 0; line < V::size * stream.step / 8; line += 64)
        prefetch(address + line);
    }
    V distance = only(V::load(values + i) - centre);
    if constexpr (Weighted) {
      const V w = only(V::load(weight + i));
      distance = distance * w;
      first = fma(distance, w, first);
    } else {
      first = first + distance;
    }
    second = fma(distance, distance, second);
  });
  const double excess = lanes::reduce_add(first.fold()), shift = excess / squares;
  const double spread = lanes::reduce_add(second.fold()) - excess * shift;
  return {total, centre + shift, spread < 0 ? 0 : spread};
}

Moments<double> describe(const double* values, const double* weight, std::size_t count, double sum,
                         double squares, const Upcoming& upcoming) {
  return weight ? describe_run<true>(values, weight, count, sum, squares, upcoming)
                : describe_run<false>(values, weight, count, sum, squares, upcoming);
}

template <bool Weighted, bool Far> void enrol_rows(const Scatter& rows, WeightTables tables) {
  const std::int32_t* __restrict slot = rows.slot;
  const double* __restrict weight = rows.weight;
  double* __restrict pull = rows.pull, * __restrict gain = rows.gain;
  const std::size_t count = rows.count;
#pragma GCC unroll 4
  for (std::size_t i = 0; i < count; ++i) {
    if constexpr (Far) {
      const std::int32_t later = slot[i + kRowsAhead];
      prefetch_far(reinterpret_cast<std::uintptr_t>(tables.rows + later));
      if constexpr (Weighted) {
        prefetch_far(reinterpret_cast<std::uintptr_t>(tables.squares + later));
        prefetch_far(reinterpret_cast<std::uintptr_t>(tables.sums + later));
      }
    }
    const std::int32_t group = slot[i];
    const double before = Weighted ? tables.squares[group] : tables.rows[group];
    tables.rows[group] += 1;
    if constexpr (Weighted) {
      tables.squares[group] = before + weight[i] * weight[i];
      accumulate(tables.sums[group], weight[i]);
    }
    gain[i] = before;
  }
  for (std::size_t i = count; i % V::size != 0; ++i) gain[i] = 0;
  for (std::size_t i = 0; i < count; i += V::size) {
    const V own = Weighted ? V::load(weight + i) * V::load(weight + i) : V(1.0);
    const Arrival<V> next = arrival<Weighted>(V::load(gain + i), own);
    next.pull.store(pull + i);
    next.gain.store(gain + i);
  }
}

void enrol(const Scatter& rows, WeightTables tables) {
  if (rows.weight)
    return (rows.is_far ? enrol_rows<true, true> : enrol_rows<true, false>)(rows, tables);
  (rows.is_far ? enrol_rows<false, true> : enrol_rows<false, false>)(rows, tables);
}

template <bool Weighted, int Width>
FL_INLINE void absorb_row(Bundle<double, Width>& __restrict bundle, const double* __restrict values,
                          double weight, Arrival<double> arrival) {
#pragma GCC unroll 1
  for (int k = 0; k < Width; ++k) {
    absorb<Weighted, kHasFma>(bundle.high[k], bundle.low[k], bundle.centre[k], bundle.spread[k],
                              weight * values[k], values[k], arrival);
  }
}

enum Rows { kWeighted, kEnrolled, kCounted };

template <int Width, Rows Kind, bool Far>
void scatter_rows(const Scatter& given, const double* values, double* table,
                  const Upcoming& upcoming) {
  const Scatter rows = given;
  auto* bundles = reinterpret_cast<Bundle<double, Width>*>(table);
  const auto add_row = [&](std::size_t i) FL_INLINE_LAMBDA {
    if constexpr (Far) {
      const auto later = reinterpret_cast<std::uintptr_t>(bundles + rows.slot[i + kRowsAhead]);
      for (std::size_t line = 0; line < sizeof *bundles; line += 64) prefetch_far(later + line);
      if constexpr (Kind == kCounted)
        prefetch_far(reinterpret_cast<std::uintptr_t>(rows.counts + rows.slot[i + kRowsAhead]));
    }
    const std::int32_t slot = rows.slot[i];
    const Arrival<double> next = Kind == kCounted ? arrival<false>(rows.counts[slot]++, 1.0)
                                                  : Arrival<double>{rows.pull[i], rows.gain[i]};
    absorb_row<Kind == kWeighted>(bundles[slot], values + i * Width,
                                  Kind == kWeighted ? rows.weight[i] : 1.0, next);
  };
  std::size_t i = 0;
  for (; i + 8 <= rows.count; i += 8) {
    fetch(upcoming, i / 8);
#pragma GCC unroll 8
    for (std::size_t j = 0; j < 8; ++j) add_row(i + j);
  }
  for (; i < rows.count; ++i) add_row(i);
}

template <int Width>
void scatter(const Scatter& rows, const double* values, double* table, const Upcoming& upcoming) {
  constexpr decltype(&scatter<Width>) loops[][2] = {
      {scatter_rows<Width, kWeighted, false>, scatter_rows<Width, kWeighted, true>},
      {scatter_rows<Width, kEnrolled, false>, scatter_rows<Width, kEnrolled, true>},
      {scatter_rows<Width, kCounted, false>, scatter_rows<Width, kCounted, true>}};
  loops[rows.weight   ? kWeighted
        : rows.counts ? kCounted
                      : kEnrolled][rows.is_far](rows, values, table, upcoming);
}

}  // namespace

extern const MomentKernels moment_kernels = {add_key<std::int32_t>,
                                             add_key<std::int64_t>,
                                             count_changes,
                                             screen,
                                             describe,
                                             enrol,
                                             {scatter<1>, scatter<2>, scatter<4>, scatter<8>}};

}  // namespace fusedloss::FL_TARGET
