// The loop that runs a formula over a block.
#include "kernels/pointwise.hpp"

#include <cmath>
#include <cstring>

#include "formulas/catalogue.hpp"
#include "kernels/label_check.hpp"
#include "kernels/log_sum.hpp"
#include "simd/pack.hpp"
#include "simd/sum.hpp"

namespace fusedloss::FL_TARGET {
namespace {

// For a block of whole packs. A Bare one has no weights and keeps no values, which is the commonest
// kind, and a tenth quicker for a loop of its own.
template <class F, class T, int Order, bool Bare> BlockSum run_packs(const Block<T>& given) {
  using V = Pack<T>;
  constexpr bool shares_logs = Bare && F::ends_in_log;
  const Block<T> block = given;  // a local copy, which no store can alias
  const F formula(block.parameters);
  const V weight_scale = block.weight_scale, factor = block.factor;
  // Smaller weights give a subnormal share, which is inexact, and slow even to compute.
  constexpr double tiny = std::numeric_limits<T>::min();
  const double unit_share = block.weight_scale * block.factor;
  const V least_weight = unit_share < 1 ? tiny / unit_share : tiny;
  LabelCheck<T, F::labels> labels;
  LaneSum<T> sum;
  LogSum<T> logs;
  const void* ahead_of_y = block.next_y ? block.next_y : block.y;
  const std::size_t y_lead = block.next_y ? 0 : kPrefetchBytes;
  for (std::size_t i = 0; i < block.count; i += V::size) {
    V::prefetch_at(ahead_of_y, i * sizeof(T) + y_lead);
    V::prefetch_ahead(block.z + i);
    V y = V::load(block.y + i), z = V::load(block.z + i);
    if (!Bare && block.weight) {
      V::prefetch_ahead(block.weight + i);
      // Every formula is finite at y = z = 1, so a weight of 0 then leaves nothing behind.
      const auto left_out = V::load(block.weight + i) == 0.0;
      y = select(left_out, V(1.0), y);
      z = select(left_out, V(1.0), z);
    }
    labels.note(y);
    Terms<V> terms = [&]() FL_INLINE_LAMBDA {
      if constexpr (F::has_levels) {
        return F(V::load(block.level + i), block.parameters)(y, z);
      } else {
        return formula(y, z);
      }
    }();
    if constexpr (shares_logs) {
      terms.value = terms.plain;
      logs.add(i, terms.logged);
    }
    if constexpr (F::steep && Order > 0) {
      terms.value = trust_if_finite(Order == 1 ? terms.grad : terms.grad + terms.hess, terms.value);
    }
    if (!Bare && block.weight) {
      const V unscaled = V::load(block.weight + i);
      const V weight =
          trust_if((unscaled >= least_weight) | (unscaled == 0.0), unscaled) * weight_scale;
      terms = formula.with_share(terms, weight * factor);
      terms.value = terms.value * weight;
    } else {
      terms = formula.with_share(terms, factor);
    }
    sum.add(terms.value);
    const auto write = [&](const V& x, T* to) FL_INLINE_LAMBDA {
      if (block.streams) return x.stream_to(to);
      V::prefetch_ahead(to);
      x.store(to);
    };
    if (!Bare && block.values) write(terms.value, block.values + i);
    if constexpr (Order > 0) write(terms.grad, block.grad + i);
    if constexpr (Order > 1) write(terms.hess, block.hess + i);
  }
  return {sum.total() + (shares_logs ? logs.total(block.count) : 0), labels.codings()};
}

// The last few elements go through `packs`, padded to a pack with weights of 0.
template <class T> BlockSum run_with_tail(Kernel<T> packs, Kernel<T> bare, const Block<T>& block) {
  using V = Pack<T>;
  const std::size_t rest = block.count % V::size, whole = block.count - rest;
  BlockSum head{0, kEitherCoding};
  if (whole > 0) {
    Block<T> part = block;
    part.count = whole;
    const bool is_bare = bare && !block.weight && !block.values && whole <= kBlockSize<T>;
    if (is_bare) head = bare(part);
    // A product under a shared logarithm may be out of range where no element is.
    if (!is_bare || !std::isfinite(head.sum)) head = packs(part);
  }
  if (rest == 0) return head;

  alignas(64) T y[V::size], z[V::size], weight[V::size], level[V::size];
  alignas(64) T values[V::size], grad[V::size], hess[V::size];
  const std::size_t bytes = rest * sizeof(T);
  for (T* input : {y, z, weight, level}) V(0.0).store(input);
  std::memcpy(y, block.y + whole, bytes);
  std::memcpy(z, block.z + whole, bytes);
  if (block.level) std::memcpy(level, block.level + whole, bytes);
  for (std::size_t i = 0; i < rest; ++i) weight[i] = block.weight ? block.weight[whole + i] : 1;

  const BlockSum tail = packs({y, z, weight, values, grad, hess, V::size, block.parameters,
                               block.weight_scale, block.factor, level});
  if (block.values) std::memcpy(block.values + whole, values, bytes);
  if (block.grad) std::memcpy(block.grad + whole, grad, bytes);
  if (block.hess) std::memcpy(block.hess + whole, hess, bytes);
  return {head.sum + tail.sum, head.codings & tail.codings};
}

template <template <class> class Loss, class T, int Order> BlockSum run(const Block<T>& block) {
  using F = Loss<Pack<T>>;
  // Each loop adds to the time of a build, so only those that gain most are bare. One that shares
  // logarithms does so at every order, which all give the same value.
  constexpr bool gains = Order == 1 || (Order == 0 && F::cost == 1) || F::ends_in_log;
  if constexpr (Order <= F::most_order && gains && kHasFma) {
    return run_with_tail<T>(run_packs<F, T, Order, false>, run_packs<F, T, Order, true>, block);
  } else if constexpr (Order <= F::most_order) {
    return run_with_tail<T>(run_packs<F, T, Order, false>, nullptr, block);
  } else if constexpr (Order == kCurved && kHasCurvature<F>) {
    return run_with_tail<T>(run_packs<Curved<Pack<T>, F>, T, 2, false>, nullptr, block);
  } else {
    return {NAN, kEitherCoding};
  }
}

}  // namespace

#define FL_ORDERS(Loss, T) \
  {run<Loss, T, 0>, run<Loss, T, 1>, run<Loss, T, 2>, run<Loss, T, kCurved>}
#define FL_KERNELS(Loss) {FL_ORDERS(Loss, float), FL_ORDERS(Loss, double)},
extern const PointwiseKernels pointwise_kernels[] = {FL_FORMULAS(FL_KERNELS)};

}  // namespace fusedloss::FL_TARGET
