// Sets the floating-point mode that the kernels assume, whatever another library left behind.
#pragma once

#include <cstdint>

#if defined(__x86_64__) || defined(_M_X64)
#include <xmmintrin.h>
#endif

namespace fusedloss {

// Rounds to nearest, traps nothing and reads subnormal inputs in full, until it goes out of scope.
class FloatMode {
 public:
  explicit FloatMode(bool flush_subnormal_results = false)
      : saved_(get()), wanted_(kDefault | (flush_subnormal_results ? kFlushResults : 0)) {
    if (differs()) set(wanted_);
  }
  ~FloatMode() {
    if (differs()) set(saved_);
  }
  FloatMode(const FloatMode&) = delete;
  FloatMode& operator=(const FloatMode&) = delete;

 private:
#if defined(__x86_64__) || defined(_M_X64)
  static constexpr std::uint64_t kDefault = 0x1f80, kFlushResults = 0x8000, kStatusFlags = 0x3f;
  static std::uint64_t get() { return _mm_getcsr(); }
  static void set(std::uint64_t mode) { _mm_setcsr(unsigned(mode)); }
#elif defined(__aarch64__)
  // Arm computes subnormal results at full speed.
  static constexpr std::uint64_t kDefault = 0, kFlushResults = 0, kStatusFlags = 0;
  static std::uint64_t get() {
    std::uint64_t mode;
    asm volatile("mrs %0, fpcr" : "=r"(mode));
    return mode;
  }
  static void set(std::uint64_t mode) { asm volatile("msr fpcr, %0" : : "r"(mode) : "memory"); }
#else
  static constexpr std::uint64_t kDefault = 0, kFlushResults = 0, kStatusFlags = 0;
  static std::uint64_t get() { return 0; }
  static void set(std::uint64_t) {}
#endif

  bool differs() const { return (saved_ & ~kStatusFlags) != wanted_; }

  std::uint64_t saved_, wanted_;
};

}  // namespace fusedloss
