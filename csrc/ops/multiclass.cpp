#include "ops/multiclass.hpp"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <memory>

#include "ops/reduction.hpp"
#include "ops/row_sweeper.hpp"
#include "runtime/float_mode.hpp"
#include "runtime/interrupts.hpp"

namespace fusedloss {
namespace {

constexpr std::int64_t kMostParts = 32;

std::int64_t divide_up(std::int64_t a, std::int64_t b) { return (a + b - 1) / b; }

// How a job is cut up. It depends on shape, layout and instruction set, but never on the threads.
template <class T> class Tiling {
 public:
  Tiling(const RowJob& job, const RowKernels<T>& kernels)
      : classes_(job.classes),
        is_class_major_(job.z.is_class_major()),
        // Measured: below this, transposing costs less than a ragged end and sums over lanes.
        is_narrow_(classes_ < std::max<std::int64_t>(256 / sizeof(T), kernels.pack_size * 13 / 8)) {
  }

  bool runs_across(std::int64_t rows) const {
    return is_narrow_ || (is_class_major_ && rows >= 16);
  }

  // A long row is cut into segments, so that scratch stays small and threads can share the row.
  std::int64_t segments(std::int64_t rows) const {
    if (!runs_across(rows)) return divide_up(classes_, 1 << 16);
    return classes_ <= 1024 ? 1 : divide_up(classes_, 128);
  }

  // The most rows in a tile, where there are `rows` in all.
  std::int64_t height(std::int64_t rows) const {
    const std::int64_t fit_in_cache = (16 << 10) / (classes_ * sizeof(T));
    if (!runs_across(rows)) return std::max<std::int64_t>(fit_in_cache, 1);
    if (segments(rows) > 1) return 1024 / sizeof(T);
    return std::clamp<std::int64_t>(fit_in_cache / kLargestPack * kLargestPack, kLargestPack,
                                    kMostTileRows);
  }

 private:
  std::int64_t classes_;
  bool is_class_major_, is_narrow_;
};

// Takes tiles of rows through all the sweeps. Segments are shared among `threads`.
template <class T> class TileRunner {
 public:
  TileRunner(const RowJob& job, const RowKernels<T>& kernels, int threads)
      : job_(job),
        kernels_(kernels),
        tiling_(job, kernels),
        threads_(threads),
        own_(job, kernels),
        state_(own_.state) {}

  // A tile that fails is redone in float64, where the rows that still fail are found by halving,
  // before any derivative can overwrite them.
  void run(std::int64_t first_row, std::int64_t rows, Tally& tally) {
    if (tally.fault.found && job_.rows.is_c_order()) return;
    // Runs of whole packs can be used where they lie, so only a ragged end is copied.
    const std::int64_t ragged =
        job_.z.is_class_major() && rows > std::int64_t(kLargestPack) ? rows % kLargestPack : 0;
    if (ragged == 0 && rows <= tiling_.height(rows)) {
      if (try_tile({first_row, rows, 0, job_.classes}, tally)) return;
      if constexpr (std::is_same_v<T, float>) return wide().run(first_row, rows, tally);
    }
    if (rows == 1) return job_.rescue(first_row, tally);
    const std::int64_t head = ragged ? rows - ragged : rows / 2;
    run(first_row, head, tally);
    run(first_row + head, rows - head, tally);
  }

 private:
  struct RowPart {
    T peak = T(kMinusInfinity), target_peak = peak, mark = 0;
    Pair<double> sums[kMostSums] = {};
  };

  TileRunner<double>& wide() {
    if (!wide_) {
      wide_ = std::make_unique<TileRunner<double>>(
          job_, job_.target.multiclass[job_.loss.formula->index].wide[job_.has_labels], threads_);
    }
    return *wide_;
  }

  bool try_tile(const Rectangle& tile, Tally& tally) {
    start_rows(tile);
    const bool is_whole = tiling_.segments(tile.rows) == 1;
    if (is_whole) {
      note_work(tile.rows * tile.classes);
      own_.load(tile, tiling_.runs_across(tile.rows));
      own_.peak();
      own_.gather();
    } else {
      gather_segments(tile);
    }
    const std::int64_t finished = tiling_.runs_across(tile.rows) ? tile.padded_rows() : tile.rows;
    const TileSum result =
        kernels_.finish(state_, finished, job_.parameters, double(job_.scaling.factor));
    if (!std::isfinite(result.sum)) return false;
    tally.loss.add(result.sum);
    tally.largest_sum_gap = std::max(tally.largest_sum_gap, result.largest_sum_gap);
    if (job_.values) job_.values.copy_from(state_.value, tile.first_row, tile.rows);
    if (job_.grad && is_whole) own_.spread();
    if (job_.grad && !is_whole) {
      for_each_segment(tile, [](RowSweeper<T>& sweeper, RowPart*) {
        if (!sweeper.keeps_stash()) sweeper.gather();
        sweeper.spread();
      });
    }
    return true;
  }

  void start_rows(const Rectangle& tile) {
    const std::int64_t padded = tile.padded_rows();
    if (job_.has_labels) job_.labels.copy_to(state_.label, tile.first_row, tile.rows);
    if (job_.has_weights) {
      double weights[kMostTileRows];
      const Unbounded scale = job_.scaling.weight_scale;
      job_.read_weights(weights, tile.first_row, tile.rows,
                        std::abs(scale.exponent()) < 1000 ? double(scale) : NAN);
      converter<T>(job_.target.converters, kFloat64)(reinterpret_cast<const char*>(weights),
                                                     state_.weight, tile.rows);
    } else {
      std::fill_n(state_.weight, tile.rows, T(1));
    }
    std::fill(state_.weight + tile.rows, state_.weight + padded, T(0));
    std::fill_n(state_.peak, padded, T(kMinusInfinity));
    if (job_.loss.formula->takes_logits) std::fill_n(state_.label, padded, T(kMinusInfinity));
  }

  // Segments are grouped into parts, which fix the order of the sums whatever the threads.
  template <class Visit> void for_each_segment(const Rectangle& tile, const Visit& visit) {
    const std::int64_t segments = tiling_.segments(tile.rows),
                       parts = std::min(segments, kMostParts);
    const auto visit_parts = [&](RowSweeper<T>& sweeper, std::int64_t first, std::int64_t last) {
      for (std::int64_t part = first; part < last; ++part) {
        for (std::int64_t s = segments * part / parts; s < segments * (part + 1) / parts; ++s) {
          const std::int64_t begin = job_.classes * s / segments,
                             end = job_.classes * (s + 1) / segments;
          note_work(tile.rows * (end - begin));
          sweeper.load({tile.first_row, tile.rows, begin, end - begin},
                       tiling_.runs_across(tile.rows));
          visit(sweeper, &parts_[part * tile.rows]);
        }
      }
    };
    if (threads_ == 1) return visit_parts(own_, 0, parts);
    run_ranges(parts, threads_, [&](std::int64_t first, std::int64_t last) {
      const FloatMode mode(job_.loss.formula->saturates);
      const StreamFence fence(job_.grad.streams());
      const auto sweeper = std::make_unique<RowSweeper<T>>(job_, kernels_);
      sweeper->state = state_;
      visit_parts(*sweeper, first, last);
    });
  }

  void gather_segments(const Rectangle& tile) {
    const std::int64_t rows = tile.rows;
    const int sums = job_.loss.formula->sum_count[job_.has_labels];
    parts_.assign(std::min(tiling_.segments(rows), kMostParts) * rows, {});
    if (job_.loss.formula->has_peak) {
      for_each_segment(tile, [&](RowSweeper<T>& sweeper, RowPart* part) {
        sweeper.peak();
        for (std::int64_t i = 0; i < rows; ++i)
          part[i].peak = sweeper.state.peak[i], part[i].target_peak = sweeper.state.label[i];
      });
      for (std::size_t j = 0; j < parts_.size(); j += rows) {
        for (std::int64_t i = 0; i < rows; ++i) {
          state_.peak[i] = std::max(state_.peak[i], parts_[j + i].peak);
          if (job_.loss.formula->takes_logits)
            state_.label[i] = std::max(state_.label[i], parts_[j + i].target_peak);
        }
      }
    }
    for_each_segment(tile, [&](RowSweeper<T>& sweeper, RowPart* part) {
      sweeper.gather();
      for (std::int64_t i = 0; i < rows; ++i) {
        part[i].mark = std::max(part[i].mark, sweeper.state.mark[i]);
        for (int s = 0; s < sums; ++s)
          accumulate<double>(part[i].sums[s], sweeper.state.sums[s][i]);
      }
    });
    for (std::int64_t i = 0; i < rows; ++i) {
      RowPart row;
      for (std::size_t j = i; j < parts_.size(); j += rows) {
        row.mark = std::max(row.mark, parts_[j].mark);
        for (int s = 0; s < sums; ++s) accumulate(row.sums[s], parts_[j].sums[s].rounded());
      }
      state_.mark[i] = row.mark;
      for (int s = 0; s < sums; ++s) state_.sums[s][i] = T(row.sums[s].rounded());
    }
  }

  const RowJob& job_;
  const RowKernels<T>& kernels_;
  Tiling<T> tiling_;
  int threads_;
  RowSweeper<T> own_;
  RowState<T>& state_;
  std::vector<RowPart> parts_;
  std::unique_ptr<TileRunner<double>> wide_;
};

template <class T> Tally run_tiles(const RowJob& job, const RowKernels<T>& kernels) {
  const Tiling<T> tiling(job, kernels);
  const std::int64_t rows = job.rows.size(), height = tiling.height(rows);
  const int threads =
      threads_for(double(rows) * job.classes * job.loss.formula->cost * (sizeof(T) / 4));
  const bool shares_rows = tiling.segments(rows) > 1 && divide_up(rows, height) < 4 * threads;
  return tally_chunks(
      Chunks(rows, height, chunk_count(rows * job.classes)), shares_rows ? 1 : threads,
      [&] { return std::make_unique<TileRunner<T>>(job, kernels, shares_rows ? threads : 1); },
      [&](auto& runner, std::int64_t begin, std::int64_t end) {
        const FloatMode mode(job.loss.formula->saturates);
        const StreamFence fence(job.grad.streams());
        Tally tally;
        for (; begin < end; begin += height)
          runner->run(begin, std::min(height, end - begin), tally);
        return tally;
      });
}

}  // namespace

// Class indices are held as floats, and float32 counts only to 2^24.
bool MulticlassLoss::is_single(const View& y, const View& z) const {
  return has_single_arithmetic(y.dtype, z.dtype, !formula->takes_logits) &&
         z.shape[z.rank - 1] <= 1 << 24;
}

Outcome MulticlassLoss::evaluate(const Arrays& arrays, const Traversal& rows,
                                 Reduction reduction) const {
  const FloatMode mode;
  RowJob job(*this, arrays, rows);
  Unbounded divisor = 1.0;
  if (reduction == Reduction::kMean) {
    const Tally weights = job.has_weights ? job.weigh() : Tally();
    const Unbounded total = job.has_weights ? weights.weight.value() : double(rows.size());
    if (weights.fault.found || total.fraction() == 0) return failure(weights.fault);
    job.scaling = mean_scaling(total, rows.size());
    divisor = total * job.scaling.weight_scale;
  }
  const MulticlassKernels& kernels = job.target.multiclass[formula->index];
  const Tally tally = is_single(arrays.y.values, arrays.z.values)
                          ? run_tiles(job, kernels.single[job.has_labels])
                          : run_tiles(job, kernels.wide[job.has_labels]);
  if (tally.fault.found) return failure(tally.fault);
  return {double(tally.loss.value() / divisor), {}, tally.largest_sum_gap};
}

}  // namespace fusedloss
