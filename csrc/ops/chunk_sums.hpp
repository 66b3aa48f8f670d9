// Vectors of sums over rows, added in an order that does not depend on the threads.
#pragma once

#include <functional>

#include "ops/tally.hpp"
#include "runtime/buffer.hpp"

namespace fusedloss {

// Cuts the rows into chunks at multiples of `unit`, has `run(begin, end, sums)` add each to its
// own `size` zeros, and returns their total. `merge(total, part)`, if given, replaces addition.
Buffer<double> sum_chunks(std::int64_t rows, std::int64_t unit, std::int64_t size, double work,
                          const std::function<Tally(std::int64_t, std::int64_t, double*)>& run,
                          Tally& tally,
                          const std::function<void(double*, const double*)>& merge = {});

}  // namespace fusedloss
