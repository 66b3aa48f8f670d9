// The element types that arrays may have, and the kernels that convert runs of them.
#pragma once

#include <cstddef>
#include <cstdint>

namespace fusedloss {

// X(name, storage type)
#define FL_DTYPES(X)          \
  X(kBool, std::uint8_t)      \
  X(kInt8, std::int8_t)       \
  X(kInt16, std::int16_t)     \
  X(kInt32, std::int32_t)     \
  X(kInt64, std::int64_t)     \
  X(kUint8, std::uint8_t)     \
  X(kUint16, std::uint16_t)   \
  X(kUint32, std::uint32_t)   \
  X(kUint64, std::uint64_t)   \
  X(kFloat16, std::uint16_t)  \
  X(kBfloat16, std::uint16_t) \
  X(kFloat32, float)          \
  X(kFloat64, double)         \
  X(kLongDouble, long double)

#define FL_NAME(name, type) name,
enum Dtype { FL_DTYPES(FL_NAME) kDtypeCount };
#undef FL_NAME

#define FL_SIZE(name, type) sizeof(type),
constexpr std::int64_t kItemSize[] = {FL_DTYPES(FL_SIZE)};
#undef FL_SIZE

template <class T> constexpr Dtype kDtypeOf = sizeof(T) == 4 ? kFloat32 : kFloat64;

// `from` is contiguous and in native byte order, at any alignment.
template <class T> using Converter = void (*)(const char* from, T* to, std::size_t count);

struct Converters {
  // A wider float too small for a normal float32 becomes NaN, so that its element is redone wide.
  Converter<float> to_float[kDtypeCount];
  Converter<double> to_double[kDtypeCount];
  Converter<float> round_doubles;
  // Times a factor, to the nearest, and of two to the even one. `to` may have any alignment.
  using Narrower = void (*)(const float* from, float factor, char* to, std::size_t count);
  Narrower to_float16, to_bfloat16;
};

template <class T> Converter<T> converter(const Converters& converters, Dtype from) {
  if constexpr (kDtypeOf<T> == kFloat32) {
    return converters.to_float[from];
  } else {
    return converters.to_double[from];
  }
}

}  // namespace fusedloss
