// Whether other work is taking the cores. A parallel region ends only when all its threads have
// run, so it waits out the time slice of whatever holds one of their cores. Between regions our
// idle threads spin, and then make others wait in the same way, above all the threads of BLAS.
#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdio>
#include <optional>
#include <utility>

namespace fusedloss {

class Crowding {
  using Clock = std::chrono::steady_clock;

 public:
  using Span = Clock::duration;
  static Clock::time_point now() { return Clock::now(); }

  // Whether to do this much work on one thread. A pause lasts for so much work and not for a time,
  // so it costs the same however long the program spends between our calls.
  bool is_felt(double work) {
    const double left = work_left_.load(std::memory_order_relaxed);
    if (left <= 0 || work > 2 * pause_.load(std::memory_order_relaxed)) return false;
    const Clock::time_point time = now();
    const bool is_stale = time - last_busy_.exchange(time) > kLongestGap;
    work_left_ = is_stale ? 0 : left - work;
    if (is_stale) calm_regions_ = kRegionsToForget;
    return !is_stale;
  }

  // Whether there was time since the last region for someone to wait for an idle thread of ours.
  bool follows_a_gap(Clock::time_point began) const {
    return began - last_busy_.load(std::memory_order_relaxed) > kLeastStall;
  }

  // Whether this thread has had to wait for its core since it last asked. Being preempted proves
  // nothing: an idle machine does that every few milliseconds, for some microseconds.
  static bool was_displaced() {
#if defined(__linux__)
    thread_local long long seen = 0;
    long long waited = seen;
    if (std::FILE* times = std::fopen("/proc/thread-self/schedstat", "re")) {
      if (std::fscanf(times, "%*s %lld", &waited) != 1) waited = seen;
      std::fclose(times);
    }
    return std::chrono::nanoseconds(waited - std::exchange(seen, waited)) > kLeastStall;
#else
    return false;
#endif
  }

  // Of a region that has just ended, and would have taken `alone` on one thread. Pauses grow while
  // trouble recurs, so a lone hiccup costs little, and so does trying again under a real load.
  // `displaced_most` is known if the region followed a gap.
  void note(Clock::time_point began, Span alone, std::optional<bool> displaced_most) {
    const Clock::time_point ended = now();
    last_busy_.store(ended, std::memory_order_relaxed);
    const int calm = calm_regions_.load(std::memory_order_relaxed);
    if (calm == 0) resumed_ = began;
    // The threads answer for all the time since they were last asked, which must have been lately.
    const bool was_asked = displaced_most && began - last_asked_.exchange(began) < kLongestGap;
    const bool is_displaced = was_asked && *displaced_most;
    if (ended - began < alone + kLeastStall && !is_displaced) {
      if (calm < kRegionsToForget) calm_regions_ = calm + 1;
      return;
    }
    const double growth =
        is_displaced ? 16 : 4;  // each try then stalls the other side several times
    const bool recurs = calm < kRegionsToForget || began < resumed_.load() + kTimeToForget;
    work_left_ = pause_ = recurs ? std::min(growth * pause_.load(), kLongestPause) : kShortestPause;
    calm_regions_ = 0;
    last_asked_ = Clock::time_point();
  }

 private:
  // About 1 ms and 64 ms of work, in the units of `threads_for`.
  static constexpr double kShortestPause = 6e6, kLongestPause = 64 * kShortestPause;
  static constexpr int kRegionsToForget = 4;
  static constexpr Span kLeastStall = std::chrono::milliseconds(1),
                        kTimeToForget = std::chrono::milliseconds(40),
                        kLongestGap = std::chrono::milliseconds(250);
  std::atomic<Clock::time_point> resumed_{Clock::time_point()}, last_asked_{Clock::time_point()},
      last_busy_{Clock::time_point()};
  std::atomic<double> pause_{kShortestPause}, work_left_{0};
  std::atomic<int> calm_regions_{kRegionsToForget};
};

}  // namespace fusedloss
