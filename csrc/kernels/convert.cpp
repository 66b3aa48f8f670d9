// Conversions to floats, written for the compiler to vectorise.
#include <cstring>
#include <limits>

#include "kernels/dtype.hpp"
#include "simd/target.hpp"

namespace fusedloss::FL_TARGET {
namespace {

template <class Item> FL_INLINE Item item_at(const char* from, std::size_t i) {
  Item item;
  std::memcpy(&item, from + i * sizeof item, sizeof item);
  return item;
}

template <class Item, class T>
void cast_each(const char* __restrict from, T* __restrict to, std::size_t count) {
  for (std::size_t i = 0; i < count; ++i) to[i] = T(item_at<Item>(from, i));
}

// Few instruction sets convert 64-bit integers in vectors, but labels and counts fit in 32 bits.
template <class Item, class T>
void cast_long_integers(const char* __restrict from, T* __restrict to, std::size_t count) {
  constexpr std::uint64_t offset = std::is_signed_v<Item> ? 1u << 31 : 0;
  std::uint64_t seen = 0;
  for (std::size_t i = 0; i < count; ++i) {
    const auto bits = item_at<std::uint64_t>(from, i);
    seen |= bits + offset;
    to[i] = T(std::int32_t(bits));
  }
  if (seen >> (std::is_signed_v<Item> ? 32 : 31)) cast_each<Item>(from, to, count);
}

template <class T>
void widen_halves(const char* __restrict from, T* __restrict to, std::size_t count) {
  constexpr std::size_t step = Register<float>::size;
  float floats[step];
  std::size_t done = 0;
  for (; done + step <= count; done += step) {
    load_halves(from + 2 * done).store_unaligned(floats);
    for (std::size_t i = 0; i < step; ++i) to[done + i] = floats[i];
  }
  char padded[2 * step] = {};
  std::memcpy(padded, from + 2 * done, 2 * (count - done));
  load_halves(padded).store_unaligned(floats);
  for (std::size_t i = 0; i < count - done; ++i) to[done + i] = floats[i];
}

template <Dtype dtype, class Item, class T>
void convert(const char* __restrict from, T* __restrict to, std::size_t count) {
  if constexpr (dtype == kBool) {
    for (std::size_t i = 0; i < count; ++i) to[i] = T(std::int32_t(from[i] != 0));
  } else if constexpr (dtype == kFloat16) {
    widen_halves(from, to, count);
  } else if constexpr (dtype == kBfloat16) {
    for (std::size_t i = 0; i < count; ++i) {
      const std::uint32_t bits = std::uint32_t(item_at<Item>(from, i)) << 16;
      to[i] = item_at<float>(reinterpret_cast<const char*>(&bits), 0);
    }
  } else if constexpr (dtype == kInt64 || dtype == kUint64) {
    cast_long_integers<Item>(from, to, count);
  } else if constexpr (sizeof(Item) > sizeof(T) && sizeof(T) == 4) {
    constexpr Item tiny = std::numeric_limits<T>::min(), nan = std::numeric_limits<T>::quiet_NaN();
    for (std::size_t i = 0; i < count; ++i) {
      const Item x = item_at<Item>(from, i);
      to[i] = T(x >= tiny || x == 0 ? x : nan);
    }
  } else {
    cast_each<Item>(from, to, count);
  }
}

void to_float16(const float* __restrict from, float factor, char* __restrict to,
                std::size_t count) {
  constexpr std::size_t step = Register<float>::size;
  std::size_t done = 0;
  for (; done + step <= count; done += step)
    store_halves(Register<float>::load_unaligned(from + done) * factor, to + 2 * done);
  float padded[step] = {};
  char halves[2 * step];
  std::memcpy(padded, from + done, sizeof(float) * (count - done));
  store_halves(Register<float>::load_unaligned(padded) * factor, halves);
  std::memcpy(to + 2 * done, halves, 2 * (count - done));
}

void to_bfloat16(const float* __restrict from, float factor, char* __restrict to,
                 std::size_t count) {
  for (std::size_t i = 0; i < count; ++i) {
    const float x = from[i] * factor;
    const auto bits = item_at<std::uint32_t>(reinterpret_cast<const char*>(&x), 0);
    const std::uint32_t rounded = x == x ? bits + 0x7fff + (bits >> 16 & 1) : ~0u;
    const auto half = std::uint16_t(rounded >> 16);
    std::memcpy(to + 2 * i, &half, 2);
  }
}

}  // namespace

#define FL_TO_FLOAT(name, type) convert<name, type, float>,
#define FL_TO_DOUBLE(name, type) convert<name, type, double>,
extern const Converters converters = {{FL_DTYPES(FL_TO_FLOAT)},
                                      {FL_DTYPES(FL_TO_DOUBLE)},
                                      cast_each<double, float>,
                                      to_float16,
                                      to_bfloat16};

}  // namespace fusedloss::FL_TARGET
