// Stores that go past the cache. They spare reading an output before writing it, which pays only
// where it could not have stayed in cache for its user.
#pragma once

#include <cstdint>

#if defined(__x86_64__) || defined(_M_X64)
#include <xmmintrin.h>
#endif

namespace fusedloss {

class Streaming {
 public:
  // Measured, for one output beside two inputs of its size.
  static constexpr std::int64_t kLeastBytes = 15 << 20;

  static bool can_write(const void* to) { return reinterpret_cast<std::uintptr_t>(to) % 16 == 0; }

  explicit Streaming(bool is_on) : is_on_(is_on) {}
  // Other threads see such stores in order only after a fence.
  ~Streaming() {
#if defined(__x86_64__) || defined(_M_X64)
    if (is_on_) _mm_sfence();
#endif
  }
  Streaming(const Streaming&) = delete;

 private:
  [[maybe_unused]] bool is_on_;
};

}  // namespace fusedloss
