// Code shared between instruction sets must be inlined: of several out-of-line copies the linker
// keeps any one, and it may be the AVX-512 one.
#pragma once

#if defined(_MSC_VER)
#define FL_INLINE __forceinline
#define FL_INLINE_LAMBDA
#else
#define FL_INLINE inline __attribute__((always_inline))
#define FL_INLINE_LAMBDA __attribute__((always_inline))
#endif
