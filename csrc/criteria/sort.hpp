// Sorts a feature's values, keeping equal ones in the order of their rows.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <numeric>
#include <vector>

#include "runtime/interrupts.hpp"

namespace fusedloss {

struct Sample {
  double value;
  std::uint32_t row, digits;
};

// Radix passes order the leading bits in which the values differ; comparisons settle what is left.
// Returns whichever of the two buffers then holds the result. No value may be -0.
inline Sample* sort_samples(Sample* samples, Sample* spare, std::size_t count) {
  const auto ordered_bits = [](double x) {
    std::uint64_t bits;
    std::memcpy(&bits, &x, sizeof bits);
    return bits ^ (std::uint64_t(std::int64_t(bits) >> 63) | std::uint64_t(1) << 63);
  };
  std::uint64_t low = ~std::uint64_t(0), high = 0;
  for_steps(0, count, [&](std::int64_t i) {
    low = std::min(low, ordered_bits(samples[i].value));
    high = std::max(high, ordered_bits(samples[i].value));
  });
  const int width = count < 4096 ? 8 : 11, kept = std::min(3 * width, 32);
  int shift = 0;
  while ((high - low) >> shift >> kept) ++shift;
  const std::uint32_t mask = (1u << width) - 1;
  std::vector<std::uint32_t> starts(3 << width);
  for_steps(0, count, [&](std::int64_t i) {
    const auto digits = samples[i].digits =
        std::uint32_t((ordered_bits(samples[i].value) - low) >> shift);
    for (int pass = 0; pass < 3; ++pass)
      ++starts[(pass << width) + (digits >> pass * width & mask)];
  });
  for (int pass = 0; pass < 3; ++pass) {
    std::uint32_t* start = &starts[pass << width];
    std::exclusive_scan(start, start + mask + 1, start, 0u);
    for_steps(0, count, [=](std::int64_t i) {
      spare[start[samples[i].digits >> pass * width & mask]++] = samples[i];
    });
    std::swap(samples, spare);
  }
  std::int64_t comparisons = 0;
  const auto is_before = [&](const Sample& a, const Sample& b) {
    note_step(++comparisons);
    return a.value < b.value || (a.value == b.value && a.row < b.row);
  };
  for (std::size_t first = 0, end; first < count; first = end) {
    for (end = first + 1; end < count && samples[end].digits == samples[first].digits;) ++end;
    if (!std::is_sorted(samples + first, samples + end, is_before))
      std::sort(samples + first, samples + end, is_before);
  }
  return samples;
}

}  // namespace fusedloss
