#include "ops/pass.hpp"

#include <algorithm>
#include <cmath>
#include <cstdlib>

#include "runtime/float_mode.hpp"

namespace fusedloss {
namespace {

template <class T> constexpr std::int64_t kBlockSize = 8192 / sizeof(T);
constexpr std::int64_t kRescueSize = 256;

const BoundFormula kUnitLoss{&find_formula("One")};

}  // namespace

// A formula made ready for one pass.
struct Pass::Step {
  const BoundFormula& formula;
  const Scaling& scaling;
  bool reads, writes;
  int order;
  const PointwiseKernels& kernels;
  double weight_scale, factor;
  bool fits_single, fits_double;

  Step(const Pass& pass, const BoundFormula& bound, const Scaling& scales, bool write)
      : formula(bound),
        scaling(scales),
        reads(&bound != &kUnitLoss),
        writes(write),
        order(!write ? 0 : bool(pass.grad_) + bool(pass.hess_)),
        kernels(pass.target_.pointwise[bound.entry->index]),
        weight_scale(scales.weight_scale),
        factor(scales.factor) {
    const std::int64_t scale_exponent = std::abs(scales.weight_scale.exponent());
    fits_single = bound.parameter_exponent <= 60 && scale_exponent <= 120;
    fits_double = bound.parameter_exponent <= 300 && scale_exponent <= 1000;
  }
};

Pass::Pass(const Arrays& arrays, const Traversal& traversal, bool single)
    : target_(current_target()),
      traversal_(traversal),
      y_(arrays.y, traversal, target_),
      z_(arrays.z, traversal, target_),
      weight_(arrays.weight, traversal, target_),
      values_(arrays.values, traversal, target_),
      grad_(arrays.grad, traversal, target_),
      hess_(arrays.hess, traversal, target_),
      single_(single),
      overwrites_z_(arrays.overwrites_z()) {}

Tally Pass::run(const BoundFormula& formula, const Scaling& scaling, Sums sums, bool write) const {
  const Step loss(*this, formula, scaling, write), weight(*this, kUnitLoss, scaling, false);
  const Step* loss_step = sums == Sums::kWeight ? nullptr : &loss;
  const Step* weight_step = sums == Sums::kLoss ? nullptr : &weight;
  const std::int64_t size = traversal_.size();
  const int threads = threads_for(double(size) * formula.entry->cost * (single_ ? 1 : 2));
  return tally_chunks(size, kLargestPack, chunk_count(size), threads,
                      [&](std::int64_t begin, std::int64_t end) {
                        const FloatMode mode(formula.entry->saturates);
                        return single_ ? run_chunk<float>(loss_step, weight_step, begin, end)
                                       : run_chunk<double>(loss_step, weight_step, begin, end);
                      });
}

Tally Pass::weigh() const { return run(kUnitLoss, {}, Sums::kWeight, false); }

template <class T>
Tally Pass::run_chunk(const Step* loss, const Step* weight, std::int64_t begin,
                      std::int64_t end) const {
  alignas(64) T scratch[6][kBlockSize<T>];
  Tally tally;
  for (; begin < end; begin += kBlockSize<T>) {
    const std::int64_t count = std::min(kBlockSize<T>, end - begin);
    Block<T> block{};
    block.count = count;
    block.y = block.z = block.weight = read_weights(weight_, y_.mask, scratch[0], begin, count);
    if (weight && !run_block(*weight, block, tally.weight, tally)) {
      rescue(*weight, block.z, begin, count, tally.weight, tally);
    }
    if (!loss) continue;

    block.y = y_.read(scratch[1], begin, count);
    if (block.y == scratch[1]) block.next_y = y_.values.address_if_contiguous(begin + count);
    // A rescue needs the predictions after the kernel has written over them.
    if (overwrites_z_) z_.copy_to(scratch[2], begin, count);
    block.z = overwrites_z_ ? scratch[2] : z_.read(scratch[2], begin, count);
    const auto destination = [&](const Operand& output, T* staged) -> T* {
      if (!loss->writes || !output) return nullptr;
      T* direct = output.direct<T>(begin);
      return direct ? direct : staged;
    };
    block.values = destination(values_, scratch[3]);
    block.grad = destination(grad_, scratch[4]);
    block.hess = destination(hess_, scratch[5]);
    if (run_block(*loss, block, tally.loss, tally)) {
      if (block.values == scratch[3]) values_.copy_from(block.values, begin, count);
      if (block.grad == scratch[4]) grad_.copy_from(block.grad, begin, count);
      if (block.hess == scratch[5]) hess_.copy_from(block.hess, begin, count);
    } else {
      rescue(*loss, block.z, begin, count, tally.loss, tally);
    }
  }
  return tally;
}

// False if the block needs a rescue.
template <class T>
bool Pass::run_block(const Step& step, Block<T> block, Total& total, Tally& tally) const {
  block.parameters = step.formula.parameters;
  block.weight_scale = step.weight_scale;
  block.factor = step.factor;
  BlockSum result;
  if constexpr (kDtypeOf<T> == kFloat32) {
    if (!step.fits_single) return false;
    result = step.kernels.single[step.order](block);
  } else {
    result = step.kernels.wide[step.order](block);
  }
  tally.codings &= result.codings;
  if (!step.fits_double || !std::isfinite(result.sum)) return false;
  total.add(result.sum);
  return true;
}

// Redoes a block in float64. An element that fails there too is either bad input or so extreme
// that only unbounded arithmetic gets it right.
template <class T>
void Pass::rescue(const Step& step, const T* given_z, std::int64_t first, std::int64_t size,
                  Total& total, Tally& tally) const {
  const FloatMode mode;
  const BoundFormula& formula = step.formula;
  double y[kRescueSize] = {}, z[kRescueSize] = {}, staged_weight[kRescueSize];
  double values[kRescueSize], grad[kRescueSize], hess[kRescueSize];
  for (std::int64_t done = 0; done < size; done += kRescueSize) {
    const std::int64_t begin = first + done, count = std::min(kRescueSize, size - done);
    if (step.reads) {
      y_.copy_to(y, begin, count);
      std::copy_n(given_z + done, count, z);
    }
    const double* weights = read_weights(weight_, y_.mask, staged_weight, begin, count);
    const Block<double> block{y, z, weights, values, grad, hess, std::size_t(count), {}, 0, 0};
    const bool trusted = run_block(step, block, total, tally);
    for (std::int64_t i = 0; i < count && !trusted; ++i) {
      const double weight = weights ? weights[i] : 1;
      if (weight == 0) {
        values[i] = grad[i] = hess[i] = 0;
      } else if (step.fits_double && std::isfinite(values[i])) {
        total.add(values[i]);
      } else if (!formula.predictions.holds(z[i])) {
        tally.fault.add({true, traversal_.c_index(begin + i), z[i]});
      } else if (!formula.targets.holds(y[i]) || !(weight > 0) || std::isinf(weight)) {
        tally.fault.found = true;
      } else if (tally.is_valid()) {
        const Unbounded scaled = weight * step.scaling.weight_scale;
        const auto terms =
            formula.entry->unbounded(formula.parameters, y[i], z[i], scaled * step.scaling.factor);
        total.add(terms.value * scaled);
        values[i] = double(terms.value * scaled);
        grad[i] = double(terms.grad);
        hess[i] = double(terms.hess);
      }
    }
    if (!step.writes) continue;
    if (values_) values_.copy_from(values, begin, count);
    if (grad_) grad_.copy_from(grad, begin, count);
    if (hess_) hess_.copy_from(hess, begin, count);
  }
}

}  // namespace fusedloss
