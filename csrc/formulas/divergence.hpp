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
  enum { kTotal, kBelow, kTies, kShift, kExcess };
  enum { kPeak, kIsNear, kRatio, kScale, kInverse, kRest };
  static constexpr int sum_count = 5, slope_count = 6, cost = 12, most_registers = 2;
  static constexpr bool takes_logits = true, stashes = true, saturates = true;
  V rate;

  FL_INLINE explicit SoftmaxKL(RowParameters p) : rate(1 / p[0]) {}

  FL_INLINE V candidate(const Cell<V, Indexed>& cell) const { return cell.z; }

  template <class Row>
  FL_INLINE V gather(const Cell<V, Indexed>& cell, const V& peak, Row& row) const {
    V target = exponential<V>((cell.target - cell.target_peak) * rate);
    Parts parts = parts_of(cell, peak, target);
    row.sums[kTotal].add(target);
    row.sums[kBelow].add(keep(cell.z < peak, parts.own));
    row.sums[kTies].add_exact(keep(cell.z == peak, V(1.0)));
    row.sums[kShift].add(parts.shift);
    row.sums[kExcess].add(parts.excess);
    return target;
  }

  FL_INLINE RowTerms<V> finish(const V& peak, const Gathered<V>& row, const V& share) const {
    V rest = row.sums[kBelow] + (row.sums[kTies] - 1.0), total = 1.0 + rest;
    V per_target = 1.0 / row.sums[kTotal], inverse = 1.0 / total;
    V excess = row.sums[kExcess] * per_target, shift = row.sums[kShift] * per_target;
    V s = shift + excess;
    V log_ratio = log_pair(total, row.sums[kTotal]).rounded();

    const auto is_near = (abs(s) <= 0.5) & (excess <= 1.0);
    V w = s / fma(s, 0.5, 1.0);  // log1p(s) = 2 atanh(w / 2), and s - w = s w / 2
    V value = select(is_near, excess - (0.5 * s * w - atanh_rest(w)), log_ratio - shift);
    // The terms cancel where the top classes differ far more than the others do.
    V size = select(is_near, excess, abs(log_ratio) + abs(shift));
    V sound = trust_if_finite(total + row.sums[kTotal] + shift, max(value, 0.0));
    return {kIsSingle<V> ? trust_if(size <= 16.0 * value, sound) : sound,
            {peak, keep(is_near, V(1.0)), select(is_near, s, total * per_target),
             share * rate * inverse, inverse, rest * inverse}};
  }

  FL_INLINE Derivatives<V> spread(const Cell<V, Indexed>& cell, const V& target,
                                  const V* slopes) const {
    Parts parts = parts_of(cell, slopes[kPeak], target);
    V lead = select(slopes[kIsNear] > 0.0, parts.rise, parts.own);
    V others =
        select(cell.z == slopes[kPeak], slopes[kRest], fnma(parts.own, slopes[kInverse], 1.0));
    return {fnma(target, slopes[kRatio], lead) * slopes[kScale],
            (parts.own * slopes[kScale]) * (others * rate)};
  }

 private:
  // exp a times each of exp u, u, expm1(u) and expm1(u) - u. GCC would copy const ones through
  // memory.
  struct Parts {
    V own, shift, rise, excess;
  };

  FL_INLINE Parts parts_of(const Cell<V, Indexed>& cell, const V& peak, const V& target) const {
    Pair<V> gap = exact_sum(cell.z, -cell.target), of_peaks = exact_sum(peak, -cell.target_peak);
    V u = ((gap.high - of_peaks.high) + (gap.low - of_peaks.low)) * rate;
    ExpParts<V> e = exp_parts<V>(u);
    V curve = (e.linear * e.linear) * e.rest_series, fraction = e.linear + curve;
    V rise = fma(fraction, e.scale, e.scale - 1.0);
    Parts parts{target * fma(fraction, e.scale, e.scale), target * u, target * rise,
                target * select(e.scale == 1.0, curve, rise - u)};
    // Since b is at most 0, only such a class can have a u too large for exp.
    auto is_remote = target < (kIsSingle<V> ? 1e-33 : 1e-295);
    bool has_remote = true;
    if constexpr (!V::unbounded) has_remote = any(is_remote);
    if (has_remote) {
      parts.own = select(is_remote, exponential<V>((cell.z - peak) * rate), parts.own);
      parts.shift = keep(cell.target > kMinusInfinity, parts.shift);
      parts.rise = select(is_remote, parts.own - target, parts.rise);
      parts.excess = select(is_remote, parts.rise - parts.shift, parts.excess);
    }
    return parts;
  }
};

#define FL_DIVERGENCES(X) X(SoftmaxKL)

}  // namespace fusedloss
