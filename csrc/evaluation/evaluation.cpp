#include "evaluation/evaluation.hpp"

#include <atomic>
#include <memory>

#include "evaluation/accumulator.hpp"
#include "ops/reduction.hpp"

namespace fusedloss {
namespace {

template <class N> class Evaluation {
 public:
  explicit Evaluation(const JobSources& sources)
      : sources_(sources), job_(sources.job), slots_(job_.slots()) {
    for (const Cohort& cohort : job_.cohorts) measures_ += cohort.measures.size();
    for (const MaskedView& z : job_.predictions) {
      if (z.values.rank > 1) classes_ = std::max<std::int64_t>(classes_, z.values.shape[1]);
    }
  }

  // Each chunk of rows has its own tables, which are added in order, a wave of chunks at a time.
  bool run() {
    const std::int64_t rows = job_.rows();
    const Chunks chunks(rows, 64, most_chunks());
    // Long rows of classes are shared among the threads by the multiclass loss itself.
    const int threads = classes_ > 256 ? 1 : threads_for(6.0 * rows * measures_ * classes_);
    const std::int64_t fit_in_cache = (4 << 20) / (32 * (measures_ + 1) * slots_);
    const std::int64_t wave = std::min(
        chunks.count(),
        threads == 1 ? 1 : std::max<std::int64_t>(threads, fit_in_cache / threads * threads));

    std::vector<Tables> spare(wave);
    reduce_in_order(
        chunks, {threads, wave, false}, [&] { return Accumulator<N>(sources_, measures_); },
        [&](Accumulator<N>& worker, std::int64_t i, std::int64_t begin, std::int64_t end) {
          worker.run(begin, end, cleared(i == 0 ? tables_ : spare[i % wave]));
          codings_ &= worker.losses.tally.fault.found ? 0 : worker.losses.tally.codings;
          if (worker.losses.needs_more_range) is_in_range_ = false;
        },
        [&](std::int64_t first_chunk, std::int64_t last_chunk) {
          for_slots(last_chunk - first_chunk, slots_, [&](std::int64_t first, std::int64_t last) {
            for (std::int64_t i = std::max<std::int64_t>(first_chunk, 1); i < last_chunk; ++i) {
              for (std::size_t c = 0; c < tables_.size(); ++c)
                tables_[c].add(spare[i % wave][c], first, last);
            }
          });
        });
    return codings_ != 0;
  }

  std::vector<std::int32_t> find_groups() const {
    std::vector<std::int32_t> slots;
    slots.reserve(std::min(slots_, job_.rows() + 1));
    for (std::int32_t slot = 0; slot < slots_; ++slot) {
      if (job_.keys.empty() || tables_[0].weights(slot).rows > 0) slots.push_back(slot);
    }
    return slots;
  }

  // False if some sum was too large or too small for N.
  bool write(const std::vector<std::int32_t>& slots, const Statistics& to) {
    const std::int64_t groups = slots.size();
    for_slots(2, groups, [&](std::int64_t first, std::int64_t last) {
      bool is_in_range = true;
      for (std::int64_t g = first; g < last; ++g) {
        to.slot[g] = slots[g];
        to.omitted[g] = tables_[0].absent(slots[g]).omitted;
        std::int64_t at = g;
        for (std::size_t c = 0; c < tables_.size(); ++c) {
          const RowWeights<N> weights = tables_[c].weights(slots[g]);
          const std::int64_t count =
              std::int64_t(weights.rows) - tables_[c].absent(slots[g]).left_out;
          to.count[c * groups + g] = count;
          to.weight[c * groups + g] = double(weights.sum);
          to.concentration[c * groups + g] =
              count ? double(root(weights.squares) / weights.sum) : 0;
          is_in_range &= count == 0 || is_moderate(double(weights.sum));
          for (std::size_t m = 0; m < job_.cohorts[c].measures.size(); ++m, at += groups) {
            is_in_range &=
                write_measure(job_.cohorts[c], m, count ? weights : RowWeights<N>{0, 1.0, 1.0},
                              tables_[c].moments(m, slots[g]), to, at);
          }
        }
      }
      if (!is_in_range) is_in_range_ = false;
    });
    return is_in_range_;
  }

 private:
  using Tables = std::vector<GroupTable<N>>;

  static N root(N x) {
    using std::sqrt;
    return sqrt(x);
  }
  static bool is_moderate(double x) { return std::abs(x) > 0x1p-200 && std::abs(x) < 0x1p200; }

  bool write_measure(const Cohort& cohort, std::size_t m, const RowWeights<N>& weights,
                     const Moments<N>& moments, const Statistics& to, std::int64_t at) const {
    const N mean = moments.total / weights.sum, deviation = root(moments.spread / weights.squares);
    const N centre = job_.weight.values || cohort.weigher ? moments.centre : mean;
    const auto stored = [&](N x) { return double(cost_of_mean(of_mean(cohort.measures[m]), x)); };
    to.total[at] = double(moments.total);
    to.mean[at] = stored(mean);
    to.centre[at] = stored(centre);
    to.deviation[at] = stored(deviation);
    // No finite losses make the centre infinite, so one that is tells of an infinite loss.
    const double middle = double(moments.centre);
    if (!std::isfinite(middle)) return !std::isfinite(double(moments.total));
    return std::isfinite(double(moments.total) + double(moments.spread)) &&
           (middle == 0 || std::abs(middle) > 0x1p-300);
  }

  // A chunk must have enough rows to repay clearing and adding its tables.
  std::int64_t most_chunks() const {
    const std::int64_t rows = job_.rows();
    return std::min(
        {std::int64_t(64), chunk_count(rows * measures_ * classes_), rows / kPieceRows,
         std::max(rows / (64 * slots_), std::min<std::int64_t>(rows / (3 * slots_), 4))});
  }

  Tables& cleared(Tables& tables) const {
    for (std::size_t c = tables.size(); c < job_.cohorts.size(); ++c)
      tables.emplace_back(slots_, job_.cohorts[c].measures.size(),
                          job_.is_weighted(job_.cohorts[c]));
    for (auto& table : tables) table.clear();
    return tables;
  }

  template <class Run>
  void for_slots(std::int64_t sweeps, std::int64_t count, const Run& run) const {
    run_ranges(count, threads_for(30.0 * sweeps * count * measures_),
               [&](std::int64_t first, std::int64_t last) {
                 const FloatMode mode;
                 for (; first < last; first += 1024) {
                   run(first, std::min(first + 1024, last));
                   note_work(std::min<std::int64_t>(1024, last - first) * sweeps * measures_);
                 }
               });
  }

  const JobSources& sources_;
  const EvaluationJob& job_;
  const std::int64_t slots_;
  std::int64_t measures_ = 0, classes_ = 1;
  Tables tables_;
  std::atomic<unsigned> codings_{kEitherCoding};  // none are left after any bad input
  std::atomic<bool> is_in_range_{true};
};

}  // namespace

bool evaluate(const EvaluationJob& job, const std::function<Statistics(std::int64_t)>& allocate) {
  const JobSources sources(job);
  std::vector<std::int32_t> groups;
  Statistics statistics;
  {
    Evaluation<double> fast(sources);
    if (!fast.run()) return false;
    groups = fast.find_groups();
    statistics = allocate(groups.size());
    if (fast.write(groups, statistics)) return true;
  }
  Evaluation<Unbounded> exact(sources);
  const bool is_valid = exact.run();
  exact.write(groups, statistics);
  return is_valid;
}

}  // namespace fusedloss
