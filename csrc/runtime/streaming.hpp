// Stores that go past the cache. They spare reading an output before writing it, which pays only
// where it could not have stayed in cache for its user.
#pragma once

#include <cstdint>
#include <cstring>

#if defined(__x86_64__) || defined(_M_X64)
#include <emmintrin.h>
#define FL_STREAMS 1
#endif

namespace fusedloss {

// Measured, for one output beside two inputs of its size.
constexpr std::int64_t kLeastStreamedBytes = 15 << 20;

// Of whole, aligned floats or doubles. Its ends stream too: an ordinary store would read their
// line.
inline void stream_copy(const char* from, char* to, std::int64_t bytes) {
#if defined(FL_STREAMS)
  const char* end = from + bytes;
  const auto copy_word = [&] {
    int word;
    std::memcpy(&word, from, 4);
    _mm_stream_si32(reinterpret_cast<int*>(to), word);
    from += 4, to += 4;
  };
  while (from < end && reinterpret_cast<std::uintptr_t>(to) % 16 != 0) copy_word();
  for (; end - from >= 16; from += 16, to += 16)
    _mm_stream_ps(reinterpret_cast<float*>(to), _mm_loadu_ps(reinterpret_cast<const float*>(from)));
  while (from < end) copy_word();
#else
  std::memcpy(to, from, bytes);
#endif
}

// Other threads see such stores in order only after this has gone out of scope.
class StreamFence {
 public:
  explicit StreamFence(bool streams) : streams_(streams) {}
  ~StreamFence() {
#if defined(FL_STREAMS)
    if (streams_) _mm_sfence();
#endif
  }
  StreamFence(const StreamFence&) = delete;

 private:
  [[maybe_unused]] bool streams_;
};

#if defined(FL_STREAMS)
constexpr bool kCanStream = true;
#else
constexpr bool kCanStream = false;
#endif

}  // namespace fusedloss
