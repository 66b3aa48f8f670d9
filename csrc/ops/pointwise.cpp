#include "ops/pointwise.hpp"

#include <algorithm>
#include <cstdlib>

#include "runtime/float_mode.hpp"

namespace fusedloss {
namespace {

std::int64_t size_of_exponent(Unbounded x) {
  return x.fraction() == 0 ? 0 : std::abs(x.exponent());
}

Outcome failure(Fault fault) {
  fault.found = true;
  return {0, fault};
}

// A power of two brings the weights to about 1, so that no weighted loss underflows needlessly.
Scaling mean_scaling(Unbounded total_weight, std::int64_t size) {
  const Unbounded scale(1, Unbounded(double(size)).exponent() - total_weight.exponent());
  return {scale, 1.0 / (total_weight * scale)};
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
    // Derivatives need the denominator first. A value does not, unless its terms underflowed.
    mean.tally = write ? pass.weigh() : pass.run(formula, {}, Sums::kBoth, false);
    total_weight = mean.tally.weight.value();
    const Unbounded total = mean.tally.loss.value();
    const bool is_sound =
        total_weight >= double(size) || abs(total) > double(size) * (single ? 0x1p-100 : 0x1p-960);
    if (!write && is_sound && total_weight > 0.0) {
      return {mean.tally, mean_scaling(total_weight, size), total / total_weight};
    }
  }
  if (total_weight.fraction() == 0) mean.tally.fault.found = true;
  if (!mean.tally.is_valid()) return mean;
  mean.scaling = mean_scaling(total_weight, size);
  mean.tally = pass.run(formula, mean.scaling, Sums::kLoss, write);
  mean.value = mean.tally.loss.value() / (total_weight * mean.scaling.weight_scale);
  return mean;
}

}  // namespace

PointwiseLoss::PointwiseLoss(std::string_view name, Parameters parameters, Interval targets,
                             Interval predictions)
    : formula{&find_formula(name), parameters, targets, predictions,
              std::max(size_of_exponent(parameters.first), size_of_exponent(parameters.second))},
      is_root_of_mean(name == "FullRangeSquare") {}

bool PointwiseLoss::is_single(Dtype y, Dtype z) const {
  const bool is_long_integer = y == kInt32 || y == kInt64 || y == kUint32 || y == kUint64;
  const bool y_fits = y != kFloat64 && y != kLongDouble &&
                      !(is_long_integer && formula.entry->labels == Labels::kNone);
  return y_fits && (z == kFloat32 || z == kFloat16 || z == kBfloat16);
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

  const Mean mean = take_mean(formula, pass, arrays, single, arrays.grad && !is_root_of_mean);
  if (!mean.tally.is_valid()) return failure(mean.tally.fault);
  if (!is_root_of_mean) return {double(mean.value)};

  const Unbounded root = sqrt(mean.value);
  if (arrays.grad) {
    static const FormulaEntry& entry = find_formula("RootMeanSquareSlope");
    BoundFormula slope{&entry};
    if (root > 0.0) {
      const Unbounded inverse = 1.0 / root;
      slope.parameters = {inverse.fraction(), double(inverse.exponent())};
      slope.parameter_exponent = size_of_exponent(inverse);
    }
    pass.run(slope, mean.scaling, Sums::kLoss, true);
  }
  return {double(root)};
}

}  // namespace fusedloss
