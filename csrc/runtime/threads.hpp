// How many threads a call may use, and the one parallel loop.
#pragma once

#include <cstdint>
#include <functional>

namespace fusedloss {

bool has_openmp();

// The most threads that a call from this thread would use now.
int thread_limit();

// A limit for the whole process, in place of the default.
void request_threads(int count);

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

// The same for single tasks. A thread that has finished its range helps with the others, so one
// that shares its core, as with a spinning BLAS thread, does not hold up the rest.
void run_tasks(std::int64_t count, int threads, const std::function<void(std::int64_t)>& run);

}  // namespace fusedloss
