// The header that brings in xsimd: the registers of the instruction set being compiled, which
// CMake selects by defining FL_TARGET_<NAME> and FL_TARGET, the namespace of its code.
#pragma once

#if defined(FL_TARGET_BASELINE) && !defined(__SSE2__) && !defined(_M_X64)
#define XSIMD_WITH_EMULATED 1
#endif

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>

// GCC 12 warns of the undefined registers in its own AVX-512 header (GCC bug 105593).
#if defined(FL_TARGET_AVX512) && defined(__GNUC__) && !defined(__clang__)
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wuninitialized"
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#include <immintrin.h>
#pragma GCC diagnostic pop
#endif

#if defined(FL_TARGET_NEON)
#include "simd/neon_overloads.hpp"
#endif

#include <xsimd/xsimd.hpp>

#include "simd/inline.hpp"

namespace fusedloss::FL_TARGET {

namespace lanes = xsimd;

// kRegistersPerPack independent chains hide the latency of a polynomial; the counts are measured.
#if defined(FL_TARGET_AVX512)
using Arch = xsimd::avx512bw;
constexpr bool kHasFma = true;
constexpr std::size_t kRegistersPerPack = 4;
#elif defined(FL_TARGET_AVX2)
using Arch = xsimd::fma3<xsimd::avx2>;
constexpr bool kHasFma = true;
constexpr std::size_t kRegistersPerPack = 4;
#elif defined(FL_TARGET_NEON)
using Arch = xsimd::neon64;
constexpr bool kHasFma = true;
constexpr std::size_t kRegistersPerPack = 4;
#elif defined(XSIMD_WITH_EMULATED) && XSIMD_WITH_EMULATED
using Arch = xsimd::emulated<128>;
constexpr bool kHasFma = false;
constexpr std::size_t kRegistersPerPack = 1;
#else
using Arch = xsimd::sse2;
constexpr bool kHasFma = false;
constexpr std::size_t kRegistersPerPack = 2;
#endif

template <class T> using Register = xsimd::batch<T, Arch>;
// Of at most four doubles.
#if defined(FL_TARGET_AVX512)
using NarrowRegister = xsimd::batch<double, xsimd::fma3<xsimd::avx2>>;
#else
using NarrowRegister = Register<double>;
#endif
template <class T> using RegisterMask = xsimd::batch_bool<T, Arch>;
template <class T> using Bits = std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>;

template <class To, class From> FL_INLINE Register<To> cast_bits(Register<From> x) {
#if defined(FL_TARGET_NEON) && defined(__GNUC__)
  return reinterpret_cast<typename Register<To>::register_type>(x.data);  // see neon_overloads.hpp
#else
  return xsimd::bitwise_cast<To>(x);
#endif
}

template <class T> FL_INLINE Register<Bits<T>> to_bits(Register<T> x) {
  return cast_bits<Bits<T>>(x);
}
template <class T> FL_INLINE Register<T> from_bits(Register<Bits<T>> bits) {
  return cast_bits<T>(bits);
}

// c - a b and a b - c. xsimd's own are not fused on NEON.
template <class T> FL_INLINE Register<T> negated_fma(Register<T> a, Register<T> b, Register<T> c) {
#if defined(FL_TARGET_NEON)
  return xsimd::fma(-a, b, c);
#elif defined(FL_TARGET_BASELINE)
  return c - a * b;
#else
  return xsimd::fnma(a, b, c);
#endif
}

template <class T>
FL_INLINE Register<T> subtracting_fma(Register<T> a, Register<T> b, Register<T> c) {
#if defined(FL_TARGET_NEON)
  return xsimd::fma(a, b, -c);
#else
  return xsimd::fms(a, b, c);
#endif
}

// Calls `run` with each constant below Count, so that arrays of packs stay in registers.
template <int Count, class Run> FL_INLINE void unrolled(const Run& run) {
  if constexpr (Count > 0) {
    unrolled<Count - 1>(run);
    run(std::integral_constant<int, Count - 1>());
  }
}

// Calls `visit` with `count` as a constant, for a count from 1 to Most.
template <std::size_t Most, class Visit>
FL_INLINE void with_constant(std::size_t count, const Visit& visit) {
  if constexpr (Most > 1) {
    if (count < Most) return with_constant<Most - 1>(count, visit);
  }
  visit(std::integral_constant<std::size_t, Most>());
}

// A register of doubles, from as many doubles or floats.
FL_INLINE Register<double> load_widened(const double* from) {
  return Register<double>::load_unaligned(from);
}
FL_INLINE Register<double> load_widened(const float* from) {
#if defined(FL_TARGET_AVX512)
  return _mm512_maskz_cvtps_pd(-1, _mm256_loadu_ps(from));
#elif defined(FL_TARGET_AVX2)
  return _mm256_cvtps_pd(_mm_loadu_ps(from));
#elif defined(FL_TARGET_NEON)
  return vcvt_f64_f32(vld1_f32(from));
#else
  return Register<double>(double(from[0]), double(from[1]));
#endif
}

struct Halves {
  Register<double> low, high;
};

FL_INLINE Halves widen(Register<float> x) {
#if defined(FL_TARGET_AVX512)
  return {_mm512_maskz_cvtps_pd(-1, _mm512_maskz_extractf32x8_ps(-1, x, 0)),
          _mm512_maskz_cvtps_pd(-1, _mm512_maskz_extractf32x8_ps(-1, x, 1))};
#else
  float items[Register<float>::size];
  x.store_unaligned(items);
  return {load_widened(items), load_widened(items + Register<double>::size)};
#endif
}

constexpr std::size_t kPrefetchBytes = 1024;

FL_INLINE void prefetch([[maybe_unused]] std::uintptr_t address) {
#if defined(__GNUC__)
  __builtin_prefetch(reinterpret_cast<const void*>(address));
#endif
}

// Only as far as the second cache, which can wait for more lines at once.
FL_INLINE void prefetch_far([[maybe_unused]] std::uintptr_t address) {
#if defined(__GNUC__)
  __builtin_prefetch(reinterpret_cast<const void*>(address), 0, 2);
#endif
}

// Stores past the cache, without reading the memory first. `to` is a multiple of 16 bytes, as much
// as NumPy promises; the CPU joins the pieces into whole lines.
template <class T> FL_INLINE void stream(Register<T> x, T* to) {
#if defined(__SSE2__) || defined(_M_X64)
  const auto all = xsimd::bitwise_cast<float>(x).data;
  float* pieces = reinterpret_cast<float*>(to);
#if defined(FL_TARGET_AVX512)
  _mm_stream_ps(pieces, _mm512_extractf32x4_ps(all, 0));
  _mm_stream_ps(pieces + 4, _mm512_extractf32x4_ps(all, 1));
  _mm_stream_ps(pieces + 8, _mm512_extractf32x4_ps(all, 2));
  _mm_stream_ps(pieces + 12, _mm512_extractf32x4_ps(all, 3));
#elif defined(FL_TARGET_AVX2)
  _mm_stream_ps(pieces, _mm256_castps256_ps128(all));
  _mm_stream_ps(pieces + 4, _mm256_extractf128_ps(all, 1));
#else
  _mm_stream_ps(pieces, all);
#endif
#else
  x.store_unaligned(to);
#endif
}

// x where the mask is set, else 0. Without mask registers, logic is cheaper than a blend.
template <class T> FL_INLINE Register<T> keep_lanes(RegisterMask<T> mask, Register<T> x) {
#if defined(FL_TARGET_AVX2)
  return x & Register<T>(mask.data);
#else
  return xsimd::select(mask, x, Register<T>(T(0)));
#endif
}

template <class T>
FL_INLINE Register<T> add_lanes(RegisterMask<T> mask, Register<T> base, Register<T> x) {
#if defined(FL_TARGET_AVX512)
  if constexpr (sizeof(T) == 4) {
    return _mm512_mask_add_ps(base, mask.data, base, x);
  } else {
    return _mm512_mask_add_pd(base, mask.data, base, x);
  }
#else
  return base + keep_lanes(mask, x);
#endif
}

// The entry of a two-register table that the low bits of `key` pick, and x 2^floor(n).
#if defined(FL_TARGET_AVX512)
constexpr bool kHasPowerTable = true;
FL_INLINE Register<float> look_up(const float* table, Register<float> key) {
  return _mm512_permutex2var_ps(_mm512_loadu_ps(table), to_bits(key), _mm512_loadu_ps(table + 16));
}
FL_INLINE Register<double> look_up(const double* table, Register<double> key) {
  return _mm512_permutex2var_pd(_mm512_loadu_pd(table), to_bits(key), _mm512_loadu_pd(table + 8));
}
FL_INLINE Register<float> scale_lanes(Register<float> x, Register<float> n) {
  return _mm512_scalef_ps(x, n);
}
FL_INLINE Register<double> scale_lanes(Register<double> x, Register<double> n) {
  return _mm512_scalef_pd(x, n);
}
#else
constexpr bool kHasPowerTable = false;
template <class T> Register<T> look_up(const T*, Register<T>);
template <class T> Register<T> scale_lanes(Register<T>, Register<T>);
#endif

// 1/x to 14 bits.
#if defined(FL_TARGET_AVX512)
constexpr bool kHasReciprocalSeed = true;
FL_INLINE Register<float> reciprocal_seed(Register<float> x) {
  return _mm512_maskz_rcp14_ps(-1, x);
}
FL_INLINE Register<double> reciprocal_seed(Register<double> x) {
  return _mm512_maskz_rcp14_pd(-1, x);
}
#else
constexpr bool kHasReciprocalSeed = false;
template <class T> Register<T> reciprocal_seed(Register<T>);
#endif

// 1/sqrt(x) to kRootSeedBits, the same on every CPU of the set (rsqrtps differs by vendor).
#if defined(FL_TARGET_AVX512)
constexpr int kRootSeedBits = 14;
FL_INLINE Register<float> root_seed(Register<float> x) { return _mm512_maskz_rsqrt14_ps(-1, x); }
FL_INLINE Register<double> root_seed(Register<double> x) { return _mm512_maskz_rsqrt14_pd(-1, x); }
#else
constexpr int kRootSeedBits = 4;
// Halving the bits halves the logarithm; this offset leaves an error under 3.5%.
template <class T> FL_INLINE Register<T> root_seed(Register<T> x) {
  constexpr auto offset = Bits<T>(sizeof(T) == 4 ? 0x5f376000 : 0x5fe6ec0000000000);
  return from_bits<T>(Register<Bits<T>>(offset) - (to_bits(x) >> 1));
}
#endif

// A register of floats from as many IEEE half-precision numbers.
FL_INLINE Register<float> load_halves(const char* from) {
#if defined(FL_TARGET_AVX512)
  return _mm512_maskz_cvtph_ps(-1, _mm256_loadu_si256(reinterpret_cast<const __m256i*>(from)));
#elif defined(FL_TARGET_AVX2)
  return _mm256_cvtph_ps(_mm_loadu_si128(reinterpret_cast<const __m128i*>(from)));
#elif defined(FL_TARGET_NEON)
  return vcvt_f32_f16(vreinterpret_f16_u8(vld1_u8(reinterpret_cast<const std::uint8_t*>(from))));
#else
  using Word = Register<std::uint32_t>;
  std::uint16_t halves[Word::size];
  std::memcpy(halves, from, sizeof halves);
  const Word half = Word::load_unaligned(halves);
  // Rebiased as if normal; a subnormal x then reads 2^-15 + x / 2, and infinity 2^16.
  const auto size = from_bits<float>(((half & Word(0x7fff)) << 13) + Word(112 << 23));
  const auto finite = xsimd::select(size < 0x1p-14f, size + size - 0x1p-14f, size);
  const auto special = size | from_bits<float>(Word(0x7f800000));
  return xsimd::select(size < 0x1p16f, finite, special) | from_bits<float>((half >> 15) << 31);
#endif
}

// The other way, to the nearest.
FL_INLINE void store_halves(Register<float> x, char* to) {
#if defined(FL_TARGET_AVX512)
  _mm256_storeu_si256(reinterpret_cast<__m256i*>(to),
                      _mm512_maskz_cvtps_ph(0xffff, x, _MM_FROUND_TO_NEAREST_INT));
#elif defined(FL_TARGET_AVX2)
  _mm_storeu_si128(reinterpret_cast<__m128i*>(to), _mm256_cvtps_ph(x, _MM_FROUND_TO_NEAREST_INT));
#elif defined(FL_TARGET_NEON)
  vst1_u8(reinterpret_cast<std::uint8_t*>(to), vreinterpret_u8_f16(vcvt_f16_f32(x)));
#else
  using Word = Register<std::uint32_t>;
  const auto size = xsimd::abs(x);
  const Word bits = to_bits(size);
  // Adding a half leaves a subnormal result in the lowest bits.
  const Word small = to_bits(size + 0.5f) - Word(0x3f000000);
  const Word normal = (bits - Word(112 << 23) + Word(0xfff) + ((bits >> 13) & Word(1))) >> 13;
  const auto pick = [](auto mask, Word a, Word b) FL_INLINE_LAMBDA {
    return to_bits(xsimd::select(mask, from_bits<float>(a), from_bits<float>(b)));
  };
  const Word special = pick(size == size, Word(0x7c00), Word(0x7e00));
  const Word half = pick(size < 0x1p16f, pick(size < 0x1p-14f, small, normal), special);
  std::uint32_t words[Word::size];
  (half | ((to_bits(x) >> 31) << 15)).store_unaligned(words);
  for (std::size_t i = 0; i < Word::size; ++i) {
    const auto item = std::uint16_t(words[i]);
    std::memcpy(to + 2 * i, &item, 2);
  }
#endif
}

#if defined(FL_TARGET_BASELINE)
// Both also ask whether the operating system saves the wide registers.
inline bool cpu_runs_avx2() { return xsimd::available_architectures().fma3_avx2; }

inline bool cpu_runs_avx512() {
  const auto cpu = xsimd::available_architectures();
  return cpu.avx512f && cpu.avx512cd && cpu.avx512dq && cpu.avx512bw;
}
#endif

}  // namespace fusedloss::FL_TARGET
