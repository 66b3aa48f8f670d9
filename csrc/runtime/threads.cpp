#include "runtime/threads.hpp"

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <exception>
#include <limits>

#if defined(_OPENMP)
#include <omp.h>
#endif
#if !defined(_WIN32)
#include <pthread.h>
#include <sched.h>
#endif

#include "runtime/crowding.hpp"
#include "runtime/interrupts.hpp"

namespace fusedloss {
namespace {

// About 4 microseconds, the least that repays waking a thread.
constexpr double kWorkPerThread = 24'000;
// About 25 ms, the most that sharing cores with BLAS was seen to cost a call: several time slices.
constexpr double kWorkPerStall = 6000 * kWorkPerThread;

#if defined(_OPENMP)
int openmp_limit() {
#if _OPENMP >= 200805
  return std::min(omp_get_max_threads(), omp_get_thread_limit());
#else
  return omp_get_max_threads();  // MSVC's OpenMP is version 2
#endif
}
// LLVM's runtime counts its CPUs only once. But where threads are bound, only the runtime knows.
int usable_cpus() {
#if defined(__linux__)
  cpu_set_t cpus;
  if (omp_get_proc_bind() == omp_proc_bind_false && sched_getaffinity(0, sizeof cpus, &cpus) == 0)
    return CPU_COUNT(&cpus);
#endif
  return omp_get_num_procs();
}
#else
int openmp_limit() { return 1; }
int usable_cpus() { return 1; }
#endif

const int initial_openmp_limit = openmp_limit();
const char* const environment_limit = std::getenv("OMP_NUM_THREADS");
const bool limit_is_explicit = environment_limit && std::atoi(environment_limit) > 0;

std::atomic<int> requested{0};
std::atomic<int> cpu_quota{std::numeric_limits<int>::max()};
std::atomic<bool> forbidden{false};
thread_local int own_cap = 0, outside_cap = 0;
Crowding crowding;

#if !defined(_WIN32)
[[maybe_unused]] const int fork_handler = pthread_atfork(nullptr, nullptr, forbid_threads);
#endif

// OpenMP's own barrier would look for no signal, however long the other threads took.
void wait_under_watch(Watch& watch, const std::atomic<int>& unfinished) {
  using namespace std::chrono_literals;
  const auto began = Crowding::now();
  while (unfinished > 0 && !watch.is_stopped())
    Crowding::now() - began < 20ms ? std::this_thread::yield() : std::this_thread::sleep_for(200us);
}

}  // namespace

bool has_openmp() {
#if defined(_OPENMP)
  return true;
#else
  return false;
#endif
}

// OpenMP's own limit is read each time, because threadpoolctl works by changing it. It is never
// written, because PyTorch may share the runtime.
int thread_limit() {
  if (forbidden || !has_openmp()) return 1;
  const int limit = openmp_limit();
  if (int count = requested) {
    if (limit != initial_openmp_limit) count = std::min(count, limit);
    return outside_cap > 0 ? std::min(count, outside_cap) : count;
  }
  return limit_is_explicit ? limit : std::min({limit, usable_cpus(), cpu_quota.load()});
}

void request_threads(int count) { requested = count; }

int& outside_thread_cap() { return outside_cap; }

void cap_own_threads(int count) { own_cap = count; }

void set_cpu_quota(int cpus) { cpu_quota = cpus; }

void forbid_threads() { forbidden = true; }

int threads_for(double work) {
  if (work < 2 * kWorkPerThread) return 1;
  int useful = int(std::min<double>(thread_limit(), work / kWorkPerThread));
  if (own_cap > 0) useful = std::min(useful, own_cap);
  return useful > 1 && work < kWorkPerStall && crowding.is_felt(work) ? 1 : useful;
}

void run_ranges(std::int64_t count, int threads,
                const std::function<void(std::int64_t, std::int64_t)>& run) {
  const int ranges = int(std::min<std::int64_t>(threads, count));
  if (ranges <= 1) return run(0, count);
  std::exception_ptr failure;
  std::atomic<bool> failed{false};
  const auto began = Crowding::now();
  Crowding::Span first_range{};
  Watch* const watch = Watched::current();
  std::atomic<int> unfinished{ranges}, displaced{0};
  const bool follows_a_gap = crowding.follows_a_gap(began);
#if defined(_OPENMP)
#pragma omp parallel num_threads(ranges)
#endif
  {
    const Watched watched(watch);
#if defined(_OPENMP)
#pragma omp for schedule(static) nowait
#endif
    for (int range = 0; range < ranges; ++range) {
      if (follows_a_gap && range > 0 && Crowding::was_displaced()) ++displaced;
      try {
        const auto start = range == 0 ? Crowding::now() : began;
        run(count * range / ranges, count * (range + 1) / ranges);
        if (range == 0) first_range = Crowding::now() - start;
      } catch (...) {
        if (!failed.exchange(true)) failure = std::current_exception();
      }
      if (watch) --unfinished;
    }
    if (watch && watch->is_of_this_thread()) wait_under_watch(*watch, unfinished);
  }
  if (failure) std::rethrow_exception(failure);
  if (watch && watch->was_stopped()) throw Interrupted();
  crowding.note(began, first_range * ranges,
                follows_a_gap ? std::optional(2 * displaced >= ranges) : std::nullopt);
}

}  // namespace fusedloss
