// Whether other work is taking the cores. A parallel region ends only when all its threads have
// run, so it waits out the time slice of any process that holds one of their cores.
#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>

namespace fusedloss {

class Crowding {
  using Clock = std::chrono::steady_clock;

 public:
  using Span = Clock::duration;
  static Clock::time_point now() { return Clock::now(); }

  bool is_felt() const { return now() < until_.load(std::memory_order_relaxed); }

  // Of a region that has just ended, and would have taken `alone` on one thread. The pause doubles
  // while stalls recur, so a lone hiccup costs little, and so does trying again under a real load.
  void note(Clock::time_point began, Span alone) {
    const Clock::time_point ended = now();
    if (ended - began < alone + kLeastStall) return;
    const bool recurs = began < until_.load() + kMemory;
    pause_ = recurs ? std::min(2 * pause_.load(), kLongestPause) : kShortestPause;
    until_ = ended + pause_.load();
  }

 private:
  static constexpr Span kLeastStall = std::chrono::milliseconds(1),
                        kShortestPause = std::chrono::milliseconds(2),
                        kLongestPause = std::chrono::milliseconds(32),
                        kMemory = std::chrono::milliseconds(20);
  std::atomic<Clock::time_point> until_{Clock::time_point()};
  std::atomic<Span> pause_{kShortestPause};
};

}  // namespace fusedloss
