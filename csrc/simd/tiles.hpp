// Square tiles of 128-bit pieces. Every instruction set shuffles cheaply inside such a piece and
// moves pieces for the price of a load or store, whereas gathers are slow on many CPUs.
#pragma once

#include "simd/target.hpp"

namespace fusedloss::FL_TARGET {

template <class T> constexpr std::size_t kPieceSize = 16 / sizeof(T);

// Piece p of the register lies at `first + p step`.
template <class T>
FL_INLINE Register<T> load_pieces(const T* first, [[maybe_unused]] std::size_t step) {
#if defined(FL_TARGET_AVX512) || defined(FL_TARGET_AVX2)
  const auto piece = [&](int p) {
    return _mm_loadu_ps(reinterpret_cast<const float*>(first + p * step));
  };
#if defined(FL_TARGET_AVX512)
  __m512 all = _mm512_insertf32x4(_mm512_castps128_ps512(piece(0)), piece(1), 1);
  all = _mm512_insertf32x4(_mm512_insertf32x4(all, piece(2), 2), piece(3), 3);
#else
  const __m256 all = _mm256_insertf128_ps(_mm256_castps128_ps256(piece(0)), piece(1), 1);
#endif
  return lanes::bitwise_cast<T>(Register<float>(all));
#else
  return Register<T>::load_unaligned(first);
#endif
}

template <int Piece, class T> FL_INLINE void store_piece(Register<T> x, T* to) {
#if defined(FL_TARGET_AVX512)
  _mm_storeu_ps(reinterpret_cast<float*>(to),
                _mm512_extractf32x4_ps(lanes::bitwise_cast<float>(x), Piece));
#elif defined(FL_TARGET_AVX2)
  _mm_storeu_ps(reinterpret_cast<float*>(to),
                _mm256_extractf128_ps(lanes::bitwise_cast<float>(x), Piece));
#else
  x.store_unaligned(to);
#endif
}

// Interleaves the low or the high halves of each piece of a and b.
template <bool High, class T> FL_INLINE Register<T> zip_pieces(Register<T> a, Register<T> b) {
#if defined(FL_TARGET_AVX512)
  if constexpr (sizeof(T) == 4)
    return High ? _mm512_unpackhi_ps(a, b) : _mm512_unpacklo_ps(a, b);
  else
    return High ? _mm512_unpackhi_pd(a, b) : _mm512_unpacklo_pd(a, b);
#elif defined(FL_TARGET_AVX2)
  if constexpr (sizeof(T) == 4)
    return High ? _mm256_unpackhi_ps(a, b) : _mm256_unpacklo_ps(a, b);
  else
    return High ? _mm256_unpackhi_pd(a, b) : _mm256_unpacklo_pd(a, b);
#else
  return High ? lanes::zip_hi(a, b) : lanes::zip_lo(a, b);
#endif
}

// Transposes the square that the same piece of each register makes.
template <class T> FL_INLINE void transpose_pieces(Register<T> (&x)[kPieceSize<T>]) {
  constexpr std::size_t half = kPieceSize<T> / 2;
  for (std::size_t round = 0; round < half; ++round) {
    Register<T> zipped[kPieceSize<T>];
    for (std::size_t i = 0; i < half; ++i) {
      zipped[2 * i] = zip_pieces<false>(x[i], x[i + half]);
      zipped[2 * i + 1] = zip_pieces<true>(x[i], x[i + half]);
    }
    for (std::size_t i = 0; i < kPieceSize<T>; ++i) x[i] = zipped[i];
  }
}

}  // namespace fusedloss::FL_TARGET
