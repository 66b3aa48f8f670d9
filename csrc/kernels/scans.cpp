#include "kernels/scans.hpp"

#include <limits>

#include "simd/pair.hpp"
#include "simd/sum.hpp"

namespace fusedloss::FL_TARGET {
namespace {

using V = Pack<double>;

bool cover(const double* values, std::size_t count, double* ends) {
  V lowest = ends[0], highest = ends[1];
  auto is_nan = lowest != lowest;
  for (std::size_t i = 0; i < count; i += V::size) {
    const V x = V::load(values + i);
    V::prefetch_ahead(values + i);
    lowest = min(lowest, x);
    highest = max(highest, x);
    is_nan = is_nan | (x != x);
  }
  ends[0] = -(-lowest).largest();
  ends[1] = highest.largest();
  return !any(is_nan);
}

void weigh_masses(const double* masses, const double* weight, std::size_t rows, std::size_t width,
                  double* sums) {
  using R = Register<double>;
  constexpr double nan = std::numeric_limits<double>::quiet_NaN();
  for (std::size_t row = 0; row < rows; ++row, masses += width) {
    std::size_t k = 0;
    Pair<double> sum{sums[row], 0};
    if (width >= R::size) {
      LaneSum<double> by_lane;
      for (; k + R::size <= width; k += R::size) {
        const R mass = R::load_unaligned(masses + k);
        by_lane.add(lanes::select((mass >= 0.0) & (mass <= 1.0),
                                  mass * R::load_unaligned(weight + k), R(nan)));
      }
      accumulate(sum, by_lane.total());
    }
    for (; k < width; ++k)
      accumulate(sum, masses[k] >= 0 && masses[k] <= 1 ? masses[k] * weight[k] : nan);
    sums[row] = sum.rounded();
  }
}

}  // namespace

extern const ScanKernels scan_kernels = {cover, weigh_masses};

}  // namespace fusedloss::FL_TARGET
