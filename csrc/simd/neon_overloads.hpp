// xsimd 14 picks many NEON intrinsics from a tuple of function pointers, which GCC 12 leaves as a
// call for each operation. These overloads are better matches and name the intrinsics directly.
// target.hpp includes them before xsimd's operators, so that those see them.
#pragma once

#include <arm_neon.h>

#include <cstdint>
#include <xsimd/config/xsimd_arch.hpp>

#include "simd/inline.hpp"

namespace xsimd {

template <class T, class A> class batch;
template <class T, class A> class batch_bool;

namespace kernel {

#define FL_BINARY(name, Result, Argument, T, intrinsic)                                          \
  template <class A>                                                                             \
  FL_INLINE Result<T, A> name(const Argument<T, A>& a, const Argument<T, A>& b, const neon64&) { \
    return intrinsic;                                                                            \
  }
#define FL_ARITHMETIC(name, T, intrinsic) \
  FL_BINARY(name, batch, batch, T, intrinsic(a.data, b.data))
#define FL_COMPARISON(name, T, intrinsic) \
  FL_BINARY(name, batch_bool, batch, T, intrinsic(a.data, b.data))
#define FL_LOGIC(name, intrinsic)                                           \
  FL_ARITHMETIC(name, std::uint32_t, intrinsic)                             \
  FL_BINARY(name, batch_bool, batch_bool, float, intrinsic(a.data, b.data)) \
  FL_BINARY(name, batch, batch, float,                                      \
            vreinterpretq_f32_u32(                                          \
                intrinsic(vreinterpretq_u32_f32(a.data), vreinterpretq_u32_f32(b.data))))

FL_ARITHMETIC(add, float, vaddq_f32)
FL_ARITHMETIC(sub, float, vsubq_f32)
FL_ARITHMETIC(mul, float, vmulq_f32)
FL_ARITHMETIC(min, float, vminq_f32)
FL_ARITHMETIC(max, float, vmaxq_f32)
FL_ARITHMETIC(add, std::uint32_t, vaddq_u32)
FL_ARITHMETIC(sub, std::uint32_t, vsubq_u32)
FL_ARITHMETIC(add, std::uint64_t, vaddq_u64)
FL_ARITHMETIC(sub, std::uint64_t, vsubq_u64)
FL_COMPARISON(eq, float, vceqq_f32)
FL_COMPARISON(lt, float, vcltq_f32)
FL_COMPARISON(le, float, vcleq_f32)
FL_COMPARISON(eq, std::uint32_t, vceqq_u32)
FL_LOGIC(bitwise_and, vandq_u32)
FL_LOGIC(bitwise_or, vorrq_u32)
FL_LOGIC(bitwise_xor, veorq_u32)

#undef FL_LOGIC
#undef FL_COMPARISON
#undef FL_ARITHMETIC
#undef FL_BINARY

template <class A> FL_INLINE batch<float, A> abs(const batch<float, A>& x, const neon64&) {
  return vabsq_f32(x.data);
}

template <class A>
FL_INLINE batch<float, A> select(const batch_bool<float, A>& mask, const batch<float, A>& a,
                                 const batch<float, A>& b, const neon64&) {
  return vbslq_f32(mask.data, a.data, b.data);
}

}  // namespace kernel
}  // namespace xsimd
