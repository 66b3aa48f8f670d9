// A pointwise formula made ready to run on blocks, with the rescue of those that fail.
#pragma once

#include <cmath>
#include <cstdlib>
#include <optional>
#include <vector>

#include "kernels/formula_table.hpp"
#include "ops/call_terms.hpp"
#include "ops/levels.hpp"
#include "runtime/dispatch.hpp"

namespace fusedloss {

struct BoundFormula {
  const FormulaEntry* entry;
  std::vector<double> numbers = {};
  std::optional<Shaping> shaping = {};  // with one, the curvature replaces the Hessian
  Interval targets = {}, predictions = {};
  // The largest binary exponent, up or down, of the numbers that the formula is built from.
  std::int64_t parameter_exponent = 0;
  Levels levels = {};

  Parameters parameters() const { return {numbers.data(), shaping.value_or(Shaping())}; }
};

class Step {
 public:
  // `order` is the number of derivatives.
  Step(const Target& target, const BoundFormula& bound, const Scaling& scaling, int order)
      : formula(bound),
        scaling_(scaling),
        order_(order == 2 && bound.shaping ? kCurved : order),
        kernels_(target.pointwise[bound.entry->index]),
        weight_scale_(scaling.weight_scale),
        factor_(scaling.factor) {
    const std::int64_t scale_exponent = std::abs(scaling.weight_scale.exponent());
    fits_single_ = bound.parameter_exponent <= 60 && scale_exponent <= 120;
    fits_double_ = bound.parameter_exponent <= 300 && scale_exponent <= 1000;
  }

  // Adds the block's losses to `total`, or returns false if it needs a rescue.
  template <class T> bool run(Block<T> block, Total& total, Tally& tally) const {
    block.parameters = formula.parameters();
    block.weight_scale = weight_scale_;
    block.factor = factor_;
    BlockSum result;
    if constexpr (kDtypeOf<T> == kFloat32) {
      if (!fits_single_) return false;
      result = kernels_.single[order_](block);
    } else {
      result = kernels_.wide[order_](block);
    }
    tally.codings &= result.codings;
    if (!fits_double_ || !std::isfinite(result.sum)) return false;
    total.add(result.sum);
    return true;
  }

  // After `run` has failed on a block that keeps its values. Each element that failed is either
  // bad input, at `index_of(i)`, or so extreme that only unbounded arithmetic gets it right.
  template <class IndexOf>
  void rescue(const Block<double>& block, Total& total, Tally& tally,
              const IndexOf& index_of) const {
    const auto store = [&](std::size_t i, const Terms<Unbounded>& terms) {
      block.values[i] = double(terms.value);
      if (block.grad) block.grad[i] = double(terms.grad);
      if (block.hess) block.hess[i] = double(terms.hess);
    };
    for (std::size_t i = 0; i < block.count; ++i) {
      const double weight = block.weight ? block.weight[i] : 1, y = block.y[i], z = block.z[i];
      if (weight == 0) {
        store(i, {0.0, 0.0, 0.0});
      } else if (fits_double_ && std::isfinite(block.values[i])) {
        total.add(block.values[i]);
      } else if (!formula.predictions.holds(z)) {
        tally.fault.add({true, index_of(i), z});
      } else if (!formula.targets.holds(y) || !(weight > 0) || std::isinf(weight)) {
        tally.fault.found = true;
      } else if (tally.is_valid()) {
        const Unbounded scaled = weight * scaling_.weight_scale;
        Parameters parameters = formula.parameters();
        if (block.level) parameters.values = &block.level[i];
        const auto exact =
            formula.shaping ? formula.entry->unbounded_curved : formula.entry->unbounded;
        auto terms = exact(parameters, y, z, scaled * scaling_.factor);
        terms.value = terms.value * scaled;
        total.add(terms.value);
        store(i, terms);
      }
    }
  }

  const BoundFormula& formula;

 private:
  Scaling scaling_;
  int order_;
  const PointwiseKernels& kernels_;
  double weight_scale_, factor_;
  bool fits_single_, fits_double_;
};

}  // namespace fusedloss
