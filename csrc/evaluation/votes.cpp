#include "evaluation/votes.hpp"

#include <mutex>

#include "runtime/threads.hpp"

namespace fusedloss {

Votes count_votes(const Key& labels, std::int64_t rounds, std::int64_t columns,
                  const std::int32_t* truth, const std::int32_t* ideal) {
  const KeyReader source(labels, current_target());
  const std::int64_t classes = labels.range.size;
  const std::int64_t width = std::clamp<std::int64_t>((1 << 17) / std::max(classes, rounds), 1,
                                                      std::min<std::int64_t>(columns, 512));
  // With more classes than rounds, only those that got a vote are worth looking at.
  const bool is_sparse = classes > rounds;
  Votes total;
  std::mutex merging;
  run_ranges(
      columns, threads_for(8.0 * rounds * columns), [&](std::int64_t begin, std::int64_t end) {
        std::vector<std::int32_t> ranks(width * (is_sparse ? rounds : 1)), counts(width * classes);
        Votes votes;
        for (; begin < end; begin += width) {
          const std::int64_t count = std::min(width, end - begin);
          for (std::int64_t round = 0; round < rounds; ++round) {
            std::int32_t* rank = &ranks[is_sparse ? round * width : 0];
            source.add_to(rank, true, round * columns + begin, count);
            for (std::int64_t i = 0; i < count; ++i) ++counts[i * classes + rank[i]];
          }
          for (std::int64_t i = 0; i < count; ++i) {
            std::int32_t *own = &counts[i * classes], mode = 0, most = 0;
            const std::int32_t wanted = truth[begin + i];
            votes.for_truth += wanted >= 0 && wanted < classes ? own[wanted] : 0;
            for (std::int64_t j = 0; j < std::min(classes, rounds); ++j) {
              const std::int32_t rank = is_sparse ? ranks[j * width + i] : std::int32_t(j);
              if (own[rank] > most || (own[rank] == most && rank < mode)) most = own[mode = rank];
              own[rank] = 0;
            }
            votes.modes_off_ideal += mode != ideal[begin + i];
            votes.for_mode += most;
          }
        }
        const std::lock_guard lock(merging);
        total.for_truth += votes.for_truth;
        total.for_mode += votes.for_mode;
        total.modes_off_ideal += votes.modes_off_ideal;
      });
  return total;
}

}  // namespace fusedloss
