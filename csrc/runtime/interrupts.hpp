// Lets a long call be stopped. Its loops report their work, and now and then the thread that made
// the call looks for a signal. If there is one, every thread of the call throws.
#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <exception>
#include <thread>

namespace fusedloss {

struct Interrupted : std::exception {};

class Watch {
 public:
  // `is_signalled` is only ever called on this thread.
  explicit Watch(bool (*is_signalled)()) : is_signalled_(is_signalled) {}

  bool is_of_this_thread() const { return owner_ == std::this_thread::get_id(); }
  bool was_stopped() const { return is_stopped_; }
  // The same, after a look if one is due.
  bool is_stopped();

 private:
  bool (*is_signalled_)();
  const std::thread::id owner_ = std::this_thread::get_id();
  std::chrono::steady_clock::time_point next_look_{};
  std::atomic<bool> is_stopped_{false};
};

// While this lives, the work of its thread is under `watch`, which may be null.
class Watched {
 public:
  explicit Watched(Watch* watch);
  ~Watched();
  Watched(const Watched&) = delete;

  static Watch* current();

 private:
  Watch* outer_;
};

// Of so many elements, each taking up to a microsecond. It takes a few nanoseconds, and may throw
// Interrupted.
void note_work(std::int64_t elements);

// The same for a loop that has no blocks, given its counter.
inline void note_step(std::int64_t i) {
  if (i % 4096 == 4095) note_work(4096);
}

// For a tight loop, whose values a call inside it would drive out of the registers.
template <class Step>
[[gnu::always_inline]] inline void for_steps(std::int64_t i, std::int64_t end, const Step& step) {
  for (std::int64_t stop; i < end; note_work(1024))
    for (stop = std::min(i + 1024, end); i < stop; ++i) step(i);
}

}  // namespace fusedloss
