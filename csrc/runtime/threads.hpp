// How many threads a call may use, and the one parallel loop.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <vector>

namespace fusedloss {

bool has_openmp();

// The most threads that a call from this thread would use now.
int thread_limit();

// A limit for the whole process, in place of the default.
void request_threads(int count);

// threadpoolctl's limit on this thread, or 0. It matters where it equals OpenMP's first limit, and
// so changes nothing there.
int& outside_thread_cap();

// A further limit for calls from this thread, or 0 for none.
void cap_own_threads(int count);

// Caps the default, as a container's CPU quota does.
void set_cpu_quota(int cpus);

// For a forked child, where the parent's OpenMP threads are gone and libgomp would wait for them.
void forbid_threads();

// The threads worth using for this much work, in units of one float32 squared error.
int threads_for(double work);

// Splits [0, count) into one range for each thread. An exception is rethrown in the caller.
void run_ranges(std::int64_t count, int threads,
                const std::function<void(std::int64_t begin, std::int64_t end)>& run);

// Tasks that each run once. A thread that has finished its range helps with the others, so one that
// shares its core, as with a spinning BLAS thread, does not hold up the rest.
class Tasks {
 public:
  explicit Tasks(std::int64_t count) : flags_(count) {}

  template <class Run> void take_from(std::int64_t first, std::int64_t last, const Run& run) {
    const std::int64_t count = flags_.size();
    const auto attempt = [&](std::int64_t i) {
      if (!flags_[i].is_taken && !flags_[i].is_taken.exchange(true)) run(i);
    };
    for (std::int64_t i = first; i < last; ++i) attempt(i);
    for (std::int64_t back = 1; back <= count - (last - first); ++back)
      attempt((first - back + count) % count);
  }

 private:
  struct alignas(64) Flag {
    std::atomic<bool> is_taken{false};
  };
  std::vector<Flag> flags_;
};

}  // namespace fusedloss
