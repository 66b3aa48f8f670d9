// The one parallel reduction. Work is cut into chunks that do not depend on the threads, and their
// results are merged in order, so the bits do not depend on the threads either.
#pragma once

#include <algorithm>
#include <functional>
#include <vector>

#include "ops/tally.hpp"
#include "runtime/buffer.hpp"
#include "runtime/threads.hpp"

namespace fusedloss {

// [0, size) in at most `most` even parts, cut at multiples of `unit`.
class Chunks {
 public:
  Chunks(std::int64_t size, std::int64_t unit, double most)
      : size_(size), unit_(unit), units_((size + unit - 1) / unit) {
    while (2 * count_ <= most) count_ *= 2;
    count_ = std::clamp<std::int64_t>(units_, 1, count_);
  }

  std::int64_t count() const { return count_; }
  std::int64_t start(std::int64_t i) const { return std::min(size_, units_ * i / count_ * unit_); }

 private:
  std::int64_t size_, unit_, units_, count_ = 1;
};

// A power of two that grows as the root of the size: enough for the threads, few enough to be free.
inline std::int64_t chunk_count(std::int64_t elements) {
  std::int64_t chunks = 1;
  for (elements /= 2048; elements > 0 && chunks < 512; elements /= 4) chunks *= 2;
  return chunks;
}

struct Schedule {
  int threads;
  std::int64_t wave;  // the chunks whose results are held at once
  bool helps_others;  // see Tasks
};

// `run(worker, chunk, begin, end)` does a chunk, on a worker that its thread made. After each wave,
// `merge(first, last)` takes in the results of its chunks.
template <class MakeWorker, class Run, class Merge>
void reduce_in_order(const Chunks& chunks, Schedule schedule, const MakeWorker& make_worker,
                     const Run& run, const Merge& merge) {
  const auto run_chunk = [&](auto& worker, std::int64_t i) {
    run(worker, i, chunks.start(i), chunks.start(i + 1));
  };
  const auto in_waves = [&](const auto& run_wave) {
    for (std::int64_t first = 0; first < chunks.count(); first += schedule.wave) {
      const std::int64_t count = std::min(schedule.wave, chunks.count() - first);
      run_wave(first, count);
      merge(first, first + count);
    }
  };
  if (schedule.threads == 1) {
    auto worker = make_worker();
    return in_waves([&](std::int64_t first, std::int64_t count) {
      for (std::int64_t i = 0; i < count; ++i) run_chunk(worker, first + i);
    });
  }
  in_waves([&](std::int64_t first, std::int64_t count) {
    Tasks tasks(schedule.helps_others ? count : 0);
    run_ranges(count, schedule.threads, [&](std::int64_t begin, std::int64_t end) {
      auto worker = make_worker();
      const auto run_task = [&](std::int64_t i) { run_chunk(worker, first + i); };
      if (schedule.helps_others) return tasks.take_from(begin, end, run_task);
      for (std::int64_t i = begin; i < end; ++i) run_task(i);
    });
  });
}

inline constexpr auto kNoWorker = [] { return 0; };

// Adds up what `run(worker, begin, end)` tallies.
template <class MakeWorker, class Run>
Tally tally_chunks(const Chunks& chunks, int threads, const MakeWorker& make_worker,
                   const Run& run) {
  if (chunks.count() == 1) {
    auto worker = make_worker();
    return run(worker, 0, chunks.start(1));
  }
  Tally total;
  std::vector<Tally> tallies(threads == 1 ? 0 : chunks.count());
  // Few chunks mean short ones, which stay with the core that has their memory in cache.
  reduce_in_order(
      chunks, {threads, chunks.count(), chunks.count() >= 64}, make_worker,
      [&](auto& worker, std::int64_t i, std::int64_t begin, std::int64_t end) {
        (threads == 1 ? total : tallies[i]).add(run(worker, begin, end));
      },
      [&](std::int64_t, std::int64_t) {
        for (const Tally& tally : tallies) total.add(tally);
      });
  return total;
}

// Has `run(begin, end, sums)` add each chunk of the rows to its own `size` zeros, and returns their
// total. `merge(total, part)`, if given, replaces addition. The chunks' tallies go to `tally`.
Buffer<double> sum_chunks(std::int64_t rows, std::int64_t unit, std::int64_t size, double work,
                          const std::function<Tally(std::int64_t, std::int64_t, double*)>& run,
                          Tally& tally,
                          const std::function<void(double*, const double*)>& merge = {});

}  // namespace fusedloss
