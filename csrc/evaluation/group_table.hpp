// The weights and moments of one cohort in every slot. N is double, or else Unbounded.
#pragma once

#include <algorithm>
#include <cmath>
#include <type_traits>
#include <vector>

#include "kernels/moments.hpp"
#include "runtime/buffer.hpp"

namespace fusedloss {

// The weights of some rows.
template <class N> struct RowWeights {
  double rows;
  N sum, squares;
};

template <class N> class GroupTable {
 public:
  // The measures from `first` on, of which the last may be padding.
  struct Span {
    std::size_t first;
    int width;
  };

  // Rows of weight 0, and those among them that have no target.
  struct Absent {
    std::int64_t left_out, omitted;
  };

  GroupTable(std::size_t slots, std::size_t measures, bool is_weighted)
      : slots_(slots), is_weighted_(is_weighted), rows_(slots) {
    while (lanes_ < measures) {
      int width = kWidestBundle;
      while (std::size_t(width / 2) >= measures - lanes_) width /= 2;
      spans_.push_back({lanes_, width});
      lanes_ += width;
    }
    moments_ = Buffer<N>(4 * lanes_ * slots);
    if (!is_weighted) return;
    squares_ = Buffer<N>(slots);
    sums_ = Buffer<Pair<N>>(slots);
    absent_ = Buffer<Absent>(slots);
  }

  void clear() {
    std::fill_n(rows_.get(), slots_, 0.0);
    std::fill_n(moments_.get(), 4 * lanes_ * slots_, N(0.0));
    if (!is_weighted_) return;
    std::fill_n(squares_.get(), slots_, N(0.0));
    std::fill_n(sums_.get(), slots_, Pair<N>{0.0, 0.0});
    std::fill_n(absent_.get(), slots_, Absent{0, 0});
  }

  const std::vector<Span>& spans() const { return spans_; }
  N* bundles(const Span& span) const { return &moments_[4 * span.first * slots_]; }
  WeightTables weight_tables() const { return {rows_.get(), squares_.get(), sums_.get()}; }

  RowWeights<N> weights(std::size_t slot) const {
    if (!is_weighted_) return {rows_[slot], rows_[slot], rows_[slot]};
    return {rows_[slot], sums_[slot].rounded(), squares_[slot]};
  }
  Absent absent(std::size_t slot) const { return is_weighted_ ? absent_[slot] : Absent{0, 0}; }

  Moments<N> moments(std::size_t measure, std::size_t slot) const {
    const auto [at, width] = lane(measure, slot);
    // The correction of an infinite total is NaN.
    const bool is_infinite = std::is_same_v<N, double> && std::isinf(double(at[0]));
    return {is_infinite ? at[0] : at[0] + at[width], at[2 * width], at[3 * width]};
  }

  void add_absent(std::size_t slot, Absent more) {
    absent_[slot].left_out += more.left_out;
    absent_[slot].omitted += more.omitted;
  }

  // Add the rows' weights first, and then their moments for each measure.
  Arrival<N> add(std::size_t slot, const RowWeights<N>& more) {
    const N before = is_weighted_ ? squares_[slot] : N(rows_[slot]);
    rows_[slot] += more.rows;
    if (is_weighted_) {
      accumulate(sums_[slot], more.sum);
      squares_[slot] = before + more.squares;
    }
    return arrival<true>(before, more.squares);
  }
  void add(std::size_t measure, std::size_t slot, const Moments<N>& more, Arrival<N> arrival) {
    const auto [at, width] = lane(measure, slot);
    absorb<true, false>(at[0], at[width], at[2 * width], at[3 * width], more.total, more.centre,
                        arrival);
    at[3 * width] = at[3 * width] + more.spread;
  }

  void add(const GroupTable& other, std::size_t first_slot, std::size_t last_slot) {
    for (std::size_t slot = first_slot; slot < last_slot; ++slot) {
      if (other.rows_[slot] == 0) continue;
      if (is_weighted_) add_absent(slot, other.absent_[slot]);
      const Arrival<N> next = add(slot, other.weights(slot));
      for (std::size_t k = 0; k < lanes_; ++k) add(k, slot, other.moments(k, slot), next);
    }
  }

 private:
  // Only the last span is narrower than the widest.
  std::pair<N*, std::size_t> lane(std::size_t measure, std::size_t slot) const {
    const Span& span = spans_[measure / kWidestBundle];
    return {bundles(span) + 4 * span.width * slot + measure % kWidestBundle, span.width};
  }

  std::size_t slots_, lanes_ = 0;
  bool is_weighted_;
  std::vector<Span> spans_;
  Buffer<double> rows_;
  Buffer<N> squares_, moments_;
  Buffer<Pair<N>> sums_;
  Buffer<Absent> absent_;
};

}  // namespace fusedloss
