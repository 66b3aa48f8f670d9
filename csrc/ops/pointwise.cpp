#include "ops/pointwise.hpp"

#include <algorithm>
#include <cstdlib>

#include "runtime/float_mode.hpp"

namespace fusedloss {
namespace {

std::int64_t size_of_exponent(Unbounded x) {
  return x.fraction() == 0 ? 0 : std::abs(x.exponent());
}

// An infinite parameter is a bound that does not bind.
std::int64_t size_of_exponent(double x) {
  return std::isinf(x) ? 0 : size_of_exponent(Unbounded(x));
}

struct Mean {
  Tally tally;
  Scaling scaling;
  Unbounded value;
};

Mean take_mean(const BoundFormula& formula, const Pass& pass, const Arrays& arrays, bool single,
               bool write) {
  const View& weights = arrays.weight.values;
  const std::int64_t size = arrays.z.values.size();
  Mean mean;
  Unbounded total_weight = double(size);
  if (weights && !arrays.y.mask && weights.size() < size) {
    mean.tally = Pass({{}, {}, arrays.weight, {}, {}, {}}, Traversal(weights), single).weigh();
    total_weight = mean.tally.weight.value() * double(size / weights.size());
  } else if (weights || arrays.y.mask) {
    // Derivatives need the denominator first. A value does not, unless a sum is near underflow.
    if (!write) {
      const Tally both = pass.run(formula, {}, Sums::kBoth, false);
      const Unbounded total = both.loss.value(), weight = both.weight.value();
      const double safe = double(size) * (single ? 0x1p-80 : 0x1p-900);
      if (!both.is_valid()) return {both, {}, {}};
      if (weight > safe && (abs(total) > safe || weight >= double(size))) {
        return {both, mean_scaling(weight, size), total / weight};
      }
    }
    mean.tally = pass.weigh();
    total_weight = mean.tally.weight.value();
  }
  if (total_weight.fraction() == 0) mean.tally.fault.found = true;
  if (!mean.tally.is_valid()) return mean;
  mean.scaling = mean_scaling(total_weight, size);
  mean.tally = pass.run(formula, mean.scaling, Sums::kLoss, write);
  mean.value = mean.tally.loss.value() / (total_weight * mean.scaling.weight_scale);
  return mean;
}

BoundFormula slope_of_root(Unbounded root) {
  static const FormulaEntry& entry = find_formula("RootMeanSquareSlope");
  if (root.fraction() == 0) return {&entry, {0, 0}};
  const Unbounded inverse = 1.0 / root;
  return {&entry, {inverse.fraction(), double(inverse.exponent())},
          {},     {},
          {},     size_of_exponent(inverse)};
}

}  // namespace

PointwiseLoss::PointwiseLoss(std::string_view name, std::vector<double> parameters,
                             std::optional<Shaping> shaping, Interval targets, Interval predictions,
                             const std::vector<double>& levels)
    : formula{&find_formula(name), std::move(parameters), shaping, targets, predictions, 0,
              Levels(levels)} {
  check_parameter_count(*formula.entry, formula.numbers.size());
  if (shaping && !formula.entry->unbounded_curved)
    throw std::invalid_argument("the formula " + std::string(name) + " has no Curvature");
  for (const auto& numbers : {formula.numbers, levels, {formula.parameters().shaping.scale}}) {
    for (const double number : numbers)
      formula.parameter_exponent = std::max(formula.parameter_exponent, size_of_exponent(number));
  }
}

bool PointwiseLoss::is_single(Dtype y, Dtype z) const {
  return has_single_arithmetic(y, z, formula.entry->labels != Labels::kNone);
}

Outcome PointwiseLoss::evaluate(const Arrays& arrays, const Traversal& traversal,
                                Reduction reduction) const {
  const FloatMode mode;
  const bool single = is_single(arrays.y.values.dtype, arrays.z.values.dtype);
  const Pass pass(arrays, traversal, single);
  if (reduction != Reduction::kMean) {
    const Tally tally = pass.run(formula, {}, Sums::kLoss, true);
    return tally.is_valid() ? Outcome{double(tally.loss.value())} : failure(tally.fault);
  }

  const Mean mean = take_mean(formula, pass, arrays, single, arrays.grad && is_additive());
  if (!mean.tally.is_valid()) return failure(mean.tally.fault);
  const Unbounded cost = cost_of_mean(of_mean(), mean.value);
  if (arrays.grad && of_mean() == OfMean::kRoot)
    pass.run(slope_of_root(cost), mean.scaling, Sums::kLoss, true);
  return {double(cost)};
}

}  // namespace fusedloss
