// Losses of a row of class scores or probabilities.
#pragma once

#include "formulas/cross_entropy.hpp"
#include "formulas/row_formula.hpp"
#include "simd/exp.hpp"
#include "simd/log.hpp"

namespace fusedloss {

// With d = z - peak, the sum of exp(d) is 1 + rest. Keeping the 1 apart keeps the digits of a
// confident row: its value is log1p(rest), and its top class's derivatives come from `rest` too.
template <class V, bool Indexed> struct SoftmaxCrossEntropy : RowFormula {
  static constexpr int parameter_count = 1;
  enum { kBelow, kTies, kCross, kSpread, kMassBelow, kMassOnTop };
  enum { kScale, kMinusKept, kMinusUniform, kTopMarker, kTopGrad, kInverse, kTopHess };
  static constexpr int sum_count = Indexed ? 4 : 6, slope_count = 7, cost = 5;
  static constexpr bool stashes = true, saturates = true;
  V smoothing, kept, uniform, uniform_elsewhere, slack;
  bool smooths;

  FL_INLINE explicit SoftmaxCrossEntropy(RowParameters p)
      : smoothing(p[0]),
        kept(1 - p[0]),
        uniform(p[0] / p.classes),
        uniform_elsewhere(p[0] * (p.classes - 1) / p.classes),
        slack(p.slack),
        smooths(p[0] > 0) {}

  FL_INLINE V candidate(const Cell<V, Indexed>& cell) const { return cell.z; }

  template <class Row>
  FL_INLINE V gather(const Cell<V, Indexed>& cell, const V& peak, Row& row) const {
    const V d = cell.z - peak;
    const V e = exponential<V>(d);
    const auto below = d < 0.0;
    const V e_below = keep(below, e);
    row.sums[kBelow].add(e_below);
    row.sums[kTies].add_exact(e - e_below);  // 1 on top, and NaN for NaN
    if constexpr (Indexed) {
      if (cell.may_be_hit) row.sums[kCross].add_exact_if(cell.is_hit(), d);
    } else {
      row.sums[kCross].add(cell.trust_mass(cell.mass_times(d)));
      row.sums[kMassBelow].add(keep(below, cell.target));
      row.sums[kMassOnTop].add(keep(d == 0.0, cell.target));
    }
    if (smooths) row.sums[kSpread].add(keep(cell.offset >= 0.0, d));
    return e;
  }

  FL_INLINE RowTerms<V> finish(const V&, const Gathered<V>& row, const V& share) const {
    const V rest = row.sums[kBelow] + (row.sums[kTies] - 1.0);
    const V total = 1.0 + rest, inverse = reciprocal(total);
    const V cross = row.sums[kCross];
    const V on_top = Indexed ? keep(cross == 0.0, V(1.0)) : row.sums[kMassOnTop];
    const V below = Indexed ? 1.0 - on_top : row.sums[kMassBelow];
    const V mass = Indexed ? V(1.0) : fma(kept, on_top + below, smoothing);
    const V linear = fma(uniform, row.sums[kSpread], kept * cross);
    const V unit = share * inverse, scale = Indexed ? unit : unit * mass;
    const V top_grad = fnma(fma(kept, on_top, uniform), rest, fma(kept, below, uniform_elsewhere));
    const V value = fma(mass, log_parts<V>(total, 1.0, rest).log(), -linear);
    // Where rest < 1, the top class is the only one whose exponential is 1.
    return {Indexed ? value : trust_sum(on_top + below, slack, value),
            {scale, -kept * share, -uniform * share, select(rest < 1.0, V(1.0), V(2.0)),
             top_grad * unit, inverse, scale * (rest * inverse)}};
  }

  FL_INLINE Derivatives<V> spread(const Cell<V, Indexed>& cell, const V& e, const V* slopes) const {
    const auto on_top = e == slopes[kTopMarker];
    const V grad =
        cell.plus_mass_times(fma(e, slopes[kScale], slopes[kMinusUniform]), slopes[kMinusKept]);
    return {
        select(on_top, slopes[kTopGrad], grad),
        select(on_top, slopes[kTopHess], (e * slopes[kScale]) * fnma(e, slopes[kInverse], 1.0))};
  }
};

// PyTorch's rule: each class's term of the smoothed target has its own factor, of at most 1.
template <class V, bool Indexed> struct FactoredCrossEntropy : SoftmaxCrossEntropy<V, false> {
  using Plain = SoftmaxCrossEntropy<V, false>;
  static constexpr bool has_factors = true;
  V own_share, even_share;

  FL_INLINE explicit FactoredCrossEntropy(RowParameters p)
      : Plain(unsmoothed(p)), own_share(1 - p[0]), even_share(p[0] / p.classes) {}

  FL_INLINE V candidate(const Cell<V, Indexed>& cell) const { return cell.z; }

  template <class Row>
  FL_INLINE V gather(const Cell<V, Indexed>& cell, const V& peak, Row& row) const {
    return Plain::gather(weighted(cell), peak, row);
  }

  FL_INLINE Derivatives<V> spread(const Cell<V, Indexed>& cell, const V& e, const V* slopes) const {
    return Plain::spread(weighted(cell), e, slopes);
  }

 private:
  static FL_INLINE RowParameters unsmoothed(RowParameters p) {
    static constexpr double none = 0;
    p.values = &none;
    return p;
  }

  FL_INLINE Cell<V, false> weighted(const Cell<V, Indexed>& cell) const {
    const V mass = cell.plus_mass_times(even_share, own_share) * cell.factor;
    return {cell.z, keep(cell.offset >= 0.0, mass), cell.offset, cell.base};
  }
};

template <class V, bool Indexed> struct MulticlassHinge : RowFormula {
  enum { kOwn, kHits };
  enum { kSlope, kRival };
  static constexpr int sum_count = 2, slope_count = 2, cost = 3;
  static constexpr bool marks = true, needs_one_hot = true;
  V classes;

  FL_INLINE explicit MulticlassHinge(RowParameters p) : classes(p.classes) {}

  FL_INLINE V candidate(const Cell<V, Indexed>& cell) const {
    return select(cell.is_hit(), V(kMinusInfinity), cell.z);
  }

  // The mark counts down from the number of classes, so the first of several rivals has the
  // largest. kHits adds up to 1 for a one-hot target and scores that are numbers.
  template <class Row>
  FL_INLINE V gather(const Cell<V, Indexed>& cell, const V& peak, Row& row) const {
    row.mark = max(row.mark, keep(candidate(cell) == peak, classes - cell.index()));
    if (cell.may_be_hit) row.sums[kOwn].add_exact_if(cell.is_hit(), cell.z);
    const V mass = Indexed ? cell.mass_times(1.0)
                           : trust_if((cell.target == 0.0) | (cell.target == 1.0), cell.target);
    row.sums[kHits].add_exact(trust_if(cell.z <= -kMinusInfinity, mass));
    return 0.0;
  }

  FL_INLINE RowTerms<V> finish(const V& peak, const Gathered<V>& row, const V& share) const {
    const V excess = 1.0 + (peak - row.sums[kOwn]);
    const V value = trust_if(row.sums[kHits] == 1.0, select(excess < 0.0, V(0.0), excess));
    return {trust_if_finite(row.sums[kOwn], value),
            {keep(excess > 0.0, share), classes - row.mark}};
  }

  FL_INLINE Derivatives<V> spread(const Cell<V, Indexed>& cell, const V&, const V* slopes) const {
    return {
        keep(cell.index() == slopes[kRival], slopes[kSlope]) - keep(cell.is_hit(), slopes[kSlope]),
        0.0};
  }
};

struct ProbabilityRowFormula : RowFormula {
  enum { kTotal, kLoss, kMass };
  static constexpr int sum_count = 2, cost = 3;
  static constexpr bool has_peak = false, takes_probabilities = true;

  template <class V, bool Indexed>
  static FL_INLINE V checked_probability(const Cell<V, Indexed>& cell) {
    return cell.trust_mass(trust_if((cell.z >= 0.0) & (cell.z <= 1.0), cell.z));
  }
};

// An indexed row needs one logarithm, so it only picks out its probability until it finishes.
template <class V, bool Indexed> struct CategoricalCrossEntropy : ProbabilityRowFormula {
  static constexpr int parameter_count = 1;
  static constexpr int sum_count = Indexed ? 2 : 3, slope_count = 2;
  Clip<V> clip;
  V slack;

  FL_INLINE explicit CategoricalCrossEntropy(RowParameters p) : clip(p[0]), slack(p.slack) {}

  template <class Row> FL_INLINE V gather(const Cell<V, Indexed>& cell, const V&, Row& row) const {
    row.sums[kTotal].add(checked_probability(cell));
    if constexpr (Indexed) {
      if (cell.may_be_hit) row.sums[kLoss].add_exact_if(cell.is_hit(), cell.z);
    } else {
      row.sums[kLoss].add(cell.mass_times(log_loss(cell.z)));
      row.sums[kMass].add_exact(cell.target);  // its rounding is nothing to the slack
    }
    return 0.0;
  }

  FL_INLINE RowTerms<V> finish(const V&, const Gathered<V>& row, const V& share) const {
    const V loss = row.sums[kLoss], total = row.sums[kTotal];
    const Derivatives<V> slopes =
        Indexed ? derivatives(loss, 1.0, share) : Derivatives<V>{share, 0.0};
    const V value = Indexed ? log_loss(loss) : trust_sum(row.sums[kMass], slack, loss);
    return {trust_sum(total, slack, value), {slopes.grad, slopes.hess}, abs(total - 1.0)};
  }

  FL_INLINE Derivatives<V> spread(const Cell<V, Indexed>& cell, const V&, const V* slopes) const {
    const Derivatives<V> if_hit = Indexed ? Derivatives<V>{slopes[0], slopes[1]}
                                          : derivatives(cell.z, cell.target, slopes[0]);
    return {keep(cell.is_hit(), if_hit.grad), keep(cell.is_hit(), if_hit.hess)};
  }

 private:
  FL_INLINE V log_loss(const V& p) const { return surprise(clip(p), clip(1.0 - p)).value; }

  FL_INLINE Derivatives<V> derivatives(const V& p, const V& mass, const V& share) const {
    const V size = (mass / p) * share;
    return {clip.slope(p, -size), clip.slope(p, size / p)};
  }
};

// The squared distance of the probabilities from the target. Only a metric, so any sums will do.
template <class V, bool Indexed> struct Brier : ProbabilityRowFormula {
  static constexpr int slope_count = 1;
  static constexpr bool saturates = true;

  FL_INLINE explicit Brier(RowParameters) {}

  template <class Row> FL_INLINE V gather(const Cell<V, Indexed>& cell, const V&, Row& row) const {
    const V miss = cell.z - cell.mass_times(1.0);
    row.sums[kTotal].add(checked_probability(cell));
    row.sums[kLoss].add(miss * miss);
    return 0.0;
  }

  FL_INLINE RowTerms<V> finish(const V&, const Gathered<V>& row, const V& share) const {
    const V total = row.sums[kTotal];
    return {trust_if_finite(total, row.sums[kLoss]), {share + share}, abs(total - 1.0)};
  }

  FL_INLINE Derivatives<V> spread(const Cell<V, Indexed>& cell, const V&, const V* slopes) const {
    return {(cell.z - cell.mass_times(1.0)) * slopes[0], slopes[0]};
  }
};

// clang-format off
#define FL_MULTICLASS(X) \
  X(SoftmaxCrossEntropy) \
  X(FactoredCrossEntropy) \
  X(CategoricalCrossEntropy) \
  X(MulticlassHinge) \
  X(Brier)
// clang-format on

}  // namespace fusedloss
