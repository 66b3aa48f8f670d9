// The divergence between the softmaxes of two rows of logits.
#pragma once

#include "formulas/row_formula.hpp"
#include "simd/exp.hpp"
#include "simd/log.hpp"

namespace fusedloss {

// Let a and b be the target's and the prediction's logits less their peaks, u = b - a, and E the
// mean under the target's distribution. With s = E expm1(u), the value is log1p(s) - E u. Where the
// two nearly agree, that is E (expm1(u) - u) less (s - log1p(s)), and both are of second order.
template <class V, bool Indexed> struct SoftmaxKL : RowFormula {
  static constexpr int parameter_count = 1;
  enum { kTotal, kBelow, kTies, kShift, kRise, kExcess };
  enum { kPeak, kIsNear, kRatio, kScale, kInverse, kRest };
  static constexpr int sum_count = 6, slope_count = 6, cost = 12;
  static constexpr bool takes_logits = true, saturates = true;
  V rate;

  FL_INLINE explicit SoftmaxKL(RowParameters p) : rate(1 / p[0]) {}

  FL_INLINE V candidate(const Cell<V, Indexed>& cell) const { return cell.z; }

  template <class Row>
  FL_INLINE V gather(const Cell<V, Indexed>& cell, const V& peak, Row& row) const {
    const Parts parts = parts_of(cell, peak);
    const V e_below = keep(cell.z < peak, parts.own);
    row.sums[kTotal].add(parts.target);
    row.sums[kBelow].add(e_below);
    row.sums[kTies].add_exact(parts.own - e_below);  // 1 on top, and NaN for NaN
    row.sums[kShift].add(parts.shift);
    row.sums[kRise].add(parts.rise);
    row.sums[kExcess].add(parts.excess);
    return 0.0;
  }

  FL_INLINE RowTerms<V> finish(const V& peak, const Gathered<V>& row, const V& share) const {
    const V rest = row.sums[kBelow] + (row.sums[kTies] - 1.0), total = 1.0 + rest;
    const V per_target = 1.0 / row.sums[kTotal], inverse = 1.0 / total;
    const V s = row.sums[kRise] * per_target, excess = row.sums[kExcess] * per_target;
    const V shift = row.sums[kShift] * per_target;
    const V log_ratio = log_pair(total, row.sums[kTotal]).rounded();

    const auto is_near = abs(s) <= 0.5;
    const V w = s / fma(s, 0.5, 1.0);  // log1p(s) = 2 atanh(w / 2), and s - w = s w / 2
    const V value = select(is_near, excess - (0.5 * s * w - atanh_rest(w)), log_ratio - shift);
    // The terms cancel where the top classes differ far more than the others do.
    const V size = select(is_near, excess, abs(log_ratio) + abs(shift));
    const V sound = trust_if_finite(total + row.sums[kTotal] + shift, max(value, 0.0));
    return {kIsSingle<V> ? trust_if(size <= 16.0 * value, sound) : sound,
            {peak, keep(is_near, V(1.0)), select(is_near, s, total * per_target),
             share * rate * inverse, inverse, rest * inverse}};
  }

  FL_INLINE Derivatives<V> spread(const Cell<V, Indexed>& cell, const V&, const V* slopes) const {
    const Parts parts = parts_of(cell, slopes[kPeak]);
    const V lead = select(slopes[kIsNear] > 0.0, parts.rise, parts.own);
    const V others =
        select(parts.own == 1.0, slopes[kRest], fnma(parts.own, slopes[kInverse], 1.0));
    return {fnma(parts.target, slopes[kRatio], lead) * slopes[kScale],
            (parts.own * slopes[kScale]) * (others * rate)};
  }

 private:
  // exp a and exp b, and then exp a times each of u, expm1(u) and expm1(u) - u.
  struct Parts {
    V target, own, shift, rise, excess;
  };

  FL_INLINE Parts parts_of(const Cell<V, Indexed>& cell, const V& peak) const {
    const V target = exponential<V>((cell.target - cell.target_peak) * rate);
    const V own = exponential<V>((cell.z - peak) * rate);
    const Pair<V> gap = exact_sum(cell.z, -cell.target);
    const Pair<V> of_peaks = exact_sum(peak, -cell.target_peak);
    const V u = ((gap.high - of_peaks.high) + (gap.low - of_peaks.low)) * rate;
    const V shift = keep(cell.target > kMinusInfinity, target * u);

    // The series reaches half of this range, and expm1(2 h) = 2 expm1(h) + expm1(h)^2.
    const auto is_small = (abs(u) <= kLn2) & (cell.target > kMinusInfinity);
    const V h = 0.5 * u, curve = (h * h) * polynomial<Expm1Series>(h), half_rise = h + curve;
    const V excess = target * fma(half_rise, half_rise, curve + curve);
    const V rise = select(is_small, shift + excess, own - target);
    return {target, own, shift, rise, select(is_small, excess, rise - shift)};
  }
};

#define FL_DIVERGENCES(X) X(SoftmaxKL)

}  // namespace fusedloss
