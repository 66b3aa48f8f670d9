#include "kernels/products.hpp"

#include "simd/target.hpp"

namespace fusedloss::FL_TARGET {
namespace {

using R = Register<double>;
constexpr std::size_t kLanes = R::size;
// Tiles of sums that fill the registers, less those that hold the operands.
constexpr std::size_t kDotRuns = kLanes < 4 ? 4 : kLanes, kDotOutputs = 3;
constexpr std::size_t kStripRegisters = 4, kStripOutputs = kLanes == 8 ? 5 : 3;

FL_INLINE R multiply_add(R a, R b, R c) {
  if constexpr (kHasFma) return lanes::fma(a, b, c);
  return a * b + c;
}

template <class T> FL_INLINE void fetch(const DenseRuns<T>& runs, std::size_t run, std::size_t j) {
  prefetch_far(reinterpret_cast<std::uintptr_t>(runs.upcoming) +
               (run / 2 * runs.step + j) * sizeof(T));
}

// Past the last run, the tile repeats it.
template <std::size_t Outputs, class T>
void dot_tiles(const DenseRuns<T> runs, const double* factors, std::ptrdiff_t step,
               Grid<double> out) {
  for (std::size_t i = 0; i < runs.count; i += kDotRuns) {
    const T* run[kDotRuns];
    R sums[Outputs][kDotRuns];
    unrolled<kDotRuns>([&](auto r) FL_INLINE_LAMBDA {
      run[r] = runs.data + std::ptrdiff_t(i + r < runs.count ? i + r : runs.count - 1) * runs.step;
      unrolled<Outputs>([&](auto k) FL_INLINE_LAMBDA { sums[k][r] = R(0.0); });
    });
    for (std::size_t j = 0; j < runs.length; j += kLanes) {
      if (runs.upcoming && j * sizeof(T) % 64 == 0)
        unrolled<kDotRuns / 2>([&](auto r) FL_INLINE_LAMBDA { fetch(runs, i + 2 * r, j); });
      R factor[Outputs];
      unrolled<Outputs>(
          [&](auto k) FL_INLINE_LAMBDA { factor[k] = R::load_unaligned(factors + k * step + j); });
      unrolled<kDotRuns>([&](auto r) FL_INLINE_LAMBDA {
        const R x = load_widened(run[r] + j);
        unrolled<Outputs>(
            [&](auto k) FL_INLINE_LAMBDA { sums[k][r] = multiply_add(x, factor[k], sums[k][r]); });
      });
    }
    unrolled<Outputs>([&](auto k) FL_INLINE_LAMBDA {
      unrolled<kDotRuns / kLanes>([&](auto part) FL_INLINE_LAMBDA {
        double* to = out.data + k * out.step + i + part * kLanes;
        (R::load_unaligned(to) + lanes::haddp(&sums[k][part * kLanes])).store_unaligned(to);
      });
    });
  }
}

template <class T> void dots(const DenseRuns<T>& given, const Factors& factors, Grid<double> out) {
  DenseRuns<T> runs = given;
  for (std::size_t k = 0; k < factors.outputs; k += kDotOutputs, runs.upcoming = nullptr) {
    with_constant<kDotOutputs>(factors.outputs - k, [&](auto outputs) {
      dot_tiles<outputs>(runs, factors.data + k * factors.step, factors.step,
                         {out.data + k * out.step, out.step});
    });
  }
}

template <std::size_t Registers, std::size_t Outputs, class T>
FL_INLINE void combine_strip(const DenseRuns<T>& runs, std::size_t j, bool fetches,
                             const double* factor, const Factors& factors, double* out,
                             std::ptrdiff_t out_step) {
  R sums[Outputs][Registers];
  unrolled<Outputs * Registers>(
      [&](auto s) FL_INLINE_LAMBDA { sums[s / Registers][s % Registers] = R(0.0); });
  const T* run = runs.data + j;
  const auto add_run = [&]() FL_INLINE_LAMBDA {
    R x[Registers];
    unrolled<Registers>([&](auto c) FL_INLINE_LAMBDA { x[c] = load_widened(run + c * kLanes); });
    unrolled<Outputs>([&](auto k) FL_INLINE_LAMBDA {
      const R times(factor[k * factors.step]);
      unrolled<Registers>(
          [&](auto c) FL_INLINE_LAMBDA { sums[k][c] = multiply_add(x[c], times, sums[k][c]); });
    });
    run += runs.step;
    factor += factors.inner;
  };
  constexpr std::size_t line = 64 / sizeof(T), lines = (Registers * kLanes + line - 1) / line;
  for (std::size_t i = 0; i + 2 <= runs.count; i += 2) {
    if (fetches) unrolled<lines>([&](auto c) FL_INLINE_LAMBDA { fetch(runs, i, j + c * line); });
    add_run();
    add_run();
  }
  if (runs.count % 2) add_run();
  unrolled<Outputs * Registers>([&](auto s) FL_INLINE_LAMBDA {
    double* to = out + s / Registers * out_step + j + s % Registers * kLanes;
    (R::load_unaligned(to) + sums[s / Registers][s % Registers]).store_unaligned(to);
  });
}

template <class T>
void combine(const DenseRuns<T>& given, const Factors& given_factors, Grid<double> out) {
  const DenseRuns<T> runs = given;  // local copies, which no store can alias
  const Factors factors = given_factors;
  for (std::size_t j = 0; j < runs.length; j += kStripRegisters * kLanes) {
    for (std::size_t k = 0; k < factors.outputs; k += kStripOutputs) {
      with_constant<kStripRegisters>(
          (runs.length - j) / kLanes, [&](auto registers) FL_INLINE_LAMBDA {
            with_constant<kStripOutputs>(factors.outputs - k, [&](auto outputs) FL_INLINE_LAMBDA {
              combine_strip<decltype(registers)::value, outputs>(
                  runs, j, k == 0 && runs.upcoming, factors.data + k * factors.step, factors,
                  out.data + k * out.step, out.step);
            });
          });
    }
  }
}

}  // namespace

extern const SparseProducts sparse_products[2][2];
extern const ProductKernels product_kernels = {
    {dots<float>, combine<float>}, {dots<double>, combine<double>}, sparse_products};

}  // namespace fusedloss::FL_TARGET
