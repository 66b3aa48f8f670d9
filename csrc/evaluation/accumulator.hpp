// Adds ranges of rows to group tables. One for each thread.
#pragma once

#include "evaluation/group_table.hpp"
#include "evaluation/row_losses.hpp"
#include "runtime/float_mode.hpp"

namespace fusedloss {

template <class N> class Accumulator {
 public:
  using Table = GroupTable<N>;

  Accumulator(const JobSources& sources, std::size_t measures)
      : losses(sources, block_rows(measures)),
        block_rows_(block_rows(measures)),
        sources_(sources),
        kernels_(sources.target.moments),
        is_far_(sources.job.slots() * std::min<std::size_t>(measures, kWidestBundle) > 16384),
        slot_(block_rows_ + kSlotPadding),
        pull_(block_rows_),
        gain_(block_rows_),
        values_(kWidestBundle * kColumnStep),
        by_row_(kWidestBundle * kScatterRows) {
    std::fill_n(slot_.get(), block_rows_ + kSlotPadding, 0);
  }

  // `tables` has one for each cohort. Stops early on bad input.
  void run(std::int64_t begin, std::int64_t end, std::vector<Table>& tables) {
    const FloatMode mode;
    for (; begin < end && losses.tally.is_valid(); begin += block_rows_) {
      const std::int64_t count = std::min(block_rows_, end - begin);
      losses.load(begin, count);
      find_slots(begin, count);
      for (std::size_t c = 0; c < tables.size(); ++c)
        add_block(sources_.job.cohorts[c], count, tables[c]);
    }
  }

  RowLosses losses;

 private:
  // With many measures, a long block lets each use its table many times while that is in cache.
  static std::int64_t block_rows(std::size_t measures) {
    return measures > kWidestBundle ? 8 * kPieceRows : kPieceRows;
  }

  static constexpr std::int64_t kColumnStep = kPieceRows + kLargestPack + 8;
  static constexpr std::int64_t kScatterRows = 256;
  // Measured: a run this long costs less as a vector than row by row.
  static constexpr std::size_t kShortestRun = 24;

  // Rows of one piece that are in the same group.
  struct Run {
    std::int64_t first, count;
    const double* weight;
    double squares;
    Arrival<double> arrival;
  };

  void find_slots(std::int64_t begin, std::int64_t count) {
    const std::vector<KeyReader>& keys = sources_.keys;
    for (std::size_t k = 0; k < keys.size(); ++k) keys[k].add_to(slot_.get(), k == 0, begin, count);
    changes_ = keys.empty() ? 0 : kernels_.count_changes(slot_.get(), count);
  }

  void add_block(const Cohort& cohort, std::int64_t count, Table& table) {
    losses.weigh(cohort);
    if (!losses.tally.is_valid()) return;
    for (std::int64_t i = 0; i < count && losses.leaves_rows_out(); ++i) {
      if (losses.weights()[i] == 0) table.add_absent(slot_[i], {1, losses.is_missing(i)});
    }
    if constexpr (!std::is_same_v<N, double>) {
      add_unbounded(cohort, count, table);
    } else if (changes_ * kShortestRun < std::size_t(count)) {
      add_runs(cohort, count, table);
    } else {
      add_scattered(cohort, count, table);
    }
  }

  void add_runs(const Cohort& cohort, std::int64_t count, Table& table) {
    runs_.clear();
    const bool has_weights =
        sources_.job.weight.values || cohort.weigher || losses.leaves_rows_out();
    for (std::int64_t first = 0, end; first < count; first = end) {
      const std::int64_t limit = std::min(count, (first / kPieceRows + 1) * kPieceRows);
      end = changes_ == 0 ? limit : first + 1;
      while (end < limit && slot_[end] == slot_[first]) ++end;
      const double rows = double(end - first),
                   *weight = has_weights ? losses.weights() + first : nullptr;
      RowWeights<double> own{rows, rows, rows};
      if (weight) {
        const Moments<double> of = kernels_.describe(weight, nullptr, end - first, NAN, rows, {});
        own = {rows, of.total, of.spread + rows * of.centre * of.centre};
      }
      runs_.push_back({first, end - first, weight, own.squares, table.add(slot_[first], own)});
    }

    // The measures of one array take turns on each piece of it, while that is in cache.
    const std::vector<Measure>& measures = cohort.measures;
    for (std::size_t head = 0, tail; head < measures.size(); head = tail) {
      const std::size_t array = measures[head][0].predictions;
      for (tail = head + 1; tail < measures.size() && measures[tail][0].predictions == array;)
        ++tail;
      for (auto piece = runs_.begin(), run = piece; piece != runs_.end(); piece = run) {
        const std::int64_t first = piece->first, rows = std::min(kPieceRows, count - first);
        for (std::size_t m = head; m < tail; ++m) {
          const double sum = losses.compute(measures[m], first, rows, values_.get());
          Upcoming upcoming;
          if (first + rows < count || measures.size() == tail - head) {
            losses.add_upcoming(upcoming, array, first + rows);
          } else if (tail < measures.size()) {
            losses.add_upcoming(upcoming, measures[tail][0].predictions, 0);
          }
          if (head == 0) losses.add_shared_upcoming(upcoming, first);
          upcoming.keep_share(m - head, tail - head, rows);
          for (run = piece; run != runs_.end() && run->first < first + rows; ++run) {
            Moments<double> own =
                kernels_.describe(&values_[run->first - first], run->weight, run->count,
                                  run->count == rows ? sum : NAN, run->squares, upcoming);
            upcoming.skip(run->count);
            if (!std::isfinite(own.total + own.centre))
              own = infinite_part(&values_[run->first - first], run->count);
            table.add(m, slot_[run->first], own, run->arrival);
          }
        }
      }
    }
  }

  // For a run whose sums are not finite. If its losses all are, the sums overflowed.
  Moments<double> infinite_part(const double* values, std::int64_t count) {
    double sum = 0;
    for (std::int64_t i = 0; i < count; ++i) sum += std::isfinite(values[i]) ? 0 : values[i];
    losses.needs_more_range |= sum == 0;
    return {sum, sum, sum};
  }

  void add_scattered(const Cohort& cohort, std::int64_t count, Table& table) {
    double* counts =
        losses.weights() || table.spans().size() > 1 ? nullptr : table.weight_tables().rows;
    const auto rows_from = [&](std::int64_t first, std::int64_t rows) {
      const double* weight = losses.weights();
      return Scatter{&slot_[first],
                     weight ? weight + first : nullptr,
                     &pull_[first],
                     &gain_[first],
                     std::size_t(rows),
                     is_far_,
                     counts};
    };
    if (!counts) kernels_.enrol(rows_from(0, count), table.weight_tables());
    const std::vector<Measure>& measures = cohort.measures;
    for (const auto& span : table.spans()) {
      const std::int64_t step = span.width == 1 ? kPieceRows : kScatterRows;
      const auto scatter = kernels_.scatter[std::ilogb(span.width)];
      for (std::int64_t first = 0; first < count; first += step) {
        const std::int64_t rows = std::min(step, count - first);
        Upcoming upcoming;
        if (span.first == 0) losses.add_shared_upcoming(upcoming, first);
        for (std::size_t k = 0, m = span.first; k < std::size_t(span.width); ++k, ++m) {
          if (m >= measures.size()) {
            std::fill_n(&values_[k * kColumnStep], rows, 0.0);
            continue;
          }
          losses.compute(measures[m], first, rows, &values_[k * kColumnStep]);
          const std::size_t array = measures[m][0].predictions;
          if (k == 0 || array != measures[m - 1][0].predictions)
            losses.add_upcoming(upcoming, array, first + rows);
        }
        if (span.width > 1) {
          sources_.target.transposers.wide.to_rows({values_.get(), kColumnStep}, by_row_.get(),
                                                   rows, span.width);
        }
        scatter(rows_from(first, rows), (span.width > 1 ? by_row_ : values_).get(),
                table.bundles(span), upcoming);
      }
    }
  }

  void add_unbounded(const Cohort& cohort, std::int64_t count, Table& table) {
    const auto weight_of = [&](std::int64_t row) {
      return N(losses.weights() ? losses.weights()[row] : 1.0);
    };
    std::vector<Arrival<N>> arrivals;
    for (std::int64_t i = 0; i < count; ++i)
      arrivals.push_back(table.add(slot_[i], {1, weight_of(i), weight_of(i) * weight_of(i)}));
    for (std::size_t m = 0; m < cohort.measures.size(); ++m) {
      const Measure& measure = cohort.measures[m];
      for (std::int64_t first = 0; first < count; first += kPieceRows) {
        const std::int64_t rows = std::min(kPieceRows, count - first);
        losses.compute(measure, first, rows, values_.get());
        for (std::int64_t i = 0; i < rows; ++i) {
          const N weight = weight_of(first + i);
          if (weight == 0.0) continue;
          const N value = of_mean(measure) == OfMean::kItself
                              ? N(values_[i])
                              : losses.exact_value(measure, first, i);
          table.add(m, slot_[first + i], {weight * value, value, 0.0}, arrivals[first + i]);
        }
      }
    }
  }

  const std::int64_t block_rows_;
  const JobSources& sources_;
  const MomentKernels& kernels_;
  const bool is_far_;
  Buffer<std::int32_t> slot_;
  Buffer<double> pull_, gain_, values_, by_row_;
  std::size_t changes_ = 0;
  std::vector<Run> runs_;
};

}  // namespace fusedloss
