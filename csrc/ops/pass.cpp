#include "ops/pass.hpp"

#include <algorithm>

#include "ops/reduction.hpp"
#include "runtime/float_mode.hpp"
#include "runtime/interrupts.hpp"

namespace fusedloss {
namespace {

static_assert(kBlockSize<float> <= Levels::kLongestRead);
constexpr std::int64_t kRescueSize = 256;

const BoundFormula kUnitLoss{&find_formula("One")};

}  // namespace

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
      overwrites_z_(arrays.overwrites_z()) {
  grad_.scale_by(arrays.grad_factors, traversal, target_);
  if (overwrites_z_) return;  // an output that is also the input has been read already
  for (Operand* output : {&values_, &grad_, &hess_}) output->stream_if_large();
}

Tally Pass::run(const BoundFormula& formula, const Scaling& scaling, Sums sums, bool write) const {
  const Step loss(target_, formula, scaling, write ? bool(grad_) + bool(hess_) : 0),
      weight(target_, kUnitLoss, scaling, 0);
  const Step* loss_step = sums == Sums::kWeight ? nullptr : &loss;
  const Step* weight_step = sums == Sums::kLoss ? nullptr : &weight;
  const std::int64_t size = traversal_.size();
  const int threads = threads_for(double(size) * formula.entry->cost * (single_ ? 1 : 2));
  const bool is_plain_mean = !weight_.values && !y_.mask && scaling.factor <= 0.5;
  const bool flushes = formula.entry->saturates || (formula.entry->squares && is_plain_mean);
  return tally_chunks(Chunks(size, kLargestPack, chunk_count(size)), threads, kNoWorker,
                      [&](int, std::int64_t begin, std::int64_t end) {
                        const FloatMode mode(flushes);
                        return single_
                                   ? run_chunk<float>(loss_step, weight_step, write, begin, end)
                                   : run_chunk<double>(loss_step, weight_step, write, begin, end);
                      });
}

Tally Pass::weigh() const { return run(kUnitLoss, {}, Sums::kWeight, false); }

template <class T> bool Pass::kernel_streams() const {
  const auto suits = [](const Operand& output) {
    const auto address = reinterpret_cast<std::uintptr_t>(output.direct<T>(0));
    return !output || (output.streams() && address != 0 && address % 16 == 0);
  };
  return suits(values_) && suits(grad_) && suits(hess_);
}

template <class T>
Tally Pass::run_chunk(const Step* loss, const Step* weight, bool write, std::int64_t begin,
                      std::int64_t end) const {
  alignas(64) T scratch[7][kBlockSize<T>];
  Tally tally;
  const bool is_streamed = write && kernel_streams<T>();
  const StreamFence fence(values_.streams() || grad_.streams() || hess_.streams());
  const bool is_y_constant = y_.values.is_constant() && !y_.mask;
  for (const std::int64_t first = begin; begin < end; begin += kBlockSize<T>) {
    const std::int64_t count = std::min(kBlockSize<T>, end - begin);
    if ((begin - first) % (8 * kBlockSize<T>) == 0)
      note_work(std::min(8 * kBlockSize<T>, end - begin));
    Block<T> block{};
    block.count = count;
    block.y = block.z = block.weight = read_weights(weight_, y_.mask, scratch[0], begin, count);
    if (weight && !weight->run(block, tally.weight, tally)) {
      rescue<T>(*weight, nullptr, false, begin, count, tally.weight, tally);
    }
    if (!loss) continue;

    block.y = begin > first && is_y_constant ? scratch[1] : y_.read(scratch[1], begin, count);
    if (block.y == scratch[1]) block.next_y = y_.values.address_if_contiguous(begin + count);
    // A rescue needs the predictions after the kernel has written over them.
    if (overwrites_z_) z_.copy_to(scratch[2], begin, count);
    block.z = overwrites_z_ ? scratch[2] : z_.read(scratch[2], begin, count);
    const auto destination = [&](const Operand& output, T* staged) -> T* {
      if (!write || !output) return nullptr;
      T* direct = output.direct<T>(begin);
      return direct ? direct : staged;
    };
    block.streams = is_streamed;
    block.values = destination(values_, scratch[3]);
    block.grad = destination(grad_, scratch[4]);
    block.hess = destination(hess_, scratch[5]);
    block.level = loss->formula.levels.read(traversal_, scratch[6], begin, count);
    if (loss->run(block, tally.loss, tally)) {
      if (block.values == scratch[3]) values_.copy_from(block.values, begin, count);
      if (block.grad == scratch[4]) grad_.copy_from(block.grad, begin, count);
      if (block.hess == scratch[5]) hess_.copy_from(block.hess, begin, count);
    } else {
      rescue(*loss, block.z, write, begin, count, tally.loss, tally);
    }
  }
  return tally;
}

// Redoes a block in float64.
template <class T>
void Pass::rescue(const Step& step, const T* given_z, bool write, std::int64_t first,
                  std::int64_t size, Total& total, Tally& tally) const {
  const FloatMode mode;
  double y[kRescueSize] = {}, z[kRescueSize] = {}, staged_weight[kRescueSize], level[kRescueSize];
  double values[kRescueSize], grad[kRescueSize], hess[kRescueSize];
  for (std::int64_t done = 0; done < size; done += kRescueSize) {
    const std::int64_t begin = first + done, count = std::min(kRescueSize, size - done);
    if (given_z) {
      y_.copy_to(y, begin, count);
      std::copy_n(given_z + done, count, z);
    }
    const double* weights = read_weights(weight_, y_.mask, staged_weight, begin, count);
    Block<double> block{y, z, weights, values, grad, hess, std::size_t(count)};
    block.level = step.formula.levels.read(traversal_, level, begin, count);
    if (!step.run(block, total, tally)) {
      step.rescue(block, total, tally,
                  [&](std::size_t i) { return traversal_.c_index(begin + i); });
    }
    if (!write) continue;
    if (values_) values_.copy_from(values, begin, count);
    if (grad_) grad_.copy_from(grad, begin, count);
    if (hess_) hess_.copy_from(hess, begin, count);
  }
}

}  // namespace fusedloss
