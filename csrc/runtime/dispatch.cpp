#include "runtime/dispatch.hpp"

#include <atomic>
#include <stdexcept>

#include "simd/target.hpp"

#define FL_DECLARE_TARGET(isa)                                                             \
  namespace isa {                                                                          \
  extern const Converters converters;                                                      \
  extern const PointwiseKernels pointwise_kernels[];                                       \
  extern const Transposers transposers;                                                    \
  extern const MulticlassKernels multiclass_kernels[];                                     \
  extern const MomentKernels moment_kernels;                                               \
  extern const ProductKernels product_kernels;                                             \
  extern const ScanKernels scan_kernels;                                                   \
  const Target target{                                                                     \
      #isa,           converters,      transposers, pointwise_kernels, multiclass_kernels, \
      moment_kernels, product_kernels, scan_kernels};                                      \
  }

namespace fusedloss {

FL_DECLARE_TARGET(baseline)
#if defined(FL_BUILT_AVX512)
FL_DECLARE_TARGET(avx512)
#endif
#if defined(FL_BUILT_AVX2)
FL_DECLARE_TARGET(avx2)
#endif
#if defined(FL_BUILT_NEON)
FL_DECLARE_TARGET(neon)
#endif

namespace {

std::vector<const Target*> available_targets() {
  std::vector<const Target*> targets;
#if defined(FL_BUILT_AVX512)
  if (baseline::cpu_runs_avx512()) targets.push_back(&avx512::target);
#endif
#if defined(FL_BUILT_AVX2)
  if (baseline::cpu_runs_avx2()) targets.push_back(&avx2::target);
#endif
#if defined(FL_BUILT_NEON)
  targets.push_back(&neon::target);
#endif
  targets.push_back(&baseline::target);
  return targets;
}

std::atomic<const Target*> current{available_targets().front()};

}  // namespace

std::vector<std::string> available_isas() {
  std::vector<std::string> names;
  for (const Target* target : available_targets()) names.emplace_back(target->name);
  return names;
}

void select_isa(const std::string& name) {
  for (const Target* target : available_targets()) {
    if (name == target->name) return current.store(target);
  }
  throw std::invalid_argument(name + " is not available");
}

const Target& current_target() { return *current.load(std::memory_order_relaxed); }

}  // namespace fusedloss
