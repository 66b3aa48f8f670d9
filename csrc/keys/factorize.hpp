// Numbers the distinct items of a column, comparing their bytes.
#pragma once

#include <cstdint>
#include <vector>

namespace fusedloss {

// A stretch of a column, in one of the layouts of NumPy and Arrow.
struct Stretch {
  enum Layout { kFixedWidth, kOffsets32, kOffsets64, kStringViews };

  Layout layout;
  std::int64_t count;
  const char* items;            // the items themselves, their offsets, or their views
  std::int64_t stride, width;   // in bytes, for a fixed width
  const char* const* text;      // the buffers that offsets and views point into
  const std::uint8_t* present;  // a bit for each item from `first_bit` on, or null
  std::int64_t first_bit;
};

struct Distinct {
  std::int64_t first_row;
  const char* bytes;
  std::int64_t length;
};

// Writes each row's code, counting from 0 in order of appearance, or -1 for an absent item.
std::vector<Distinct> factorize(const std::vector<Stretch>& column, std::int32_t* codes);

// In the order of their bytes, which for UTF-8 is that of their code points.
std::vector<std::int32_t> sorted_codes(const std::vector<Distinct>& items);

}  // namespace fusedloss
