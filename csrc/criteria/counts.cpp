#include "criteria/counts.hpp"

#include <numeric>

#include "ops/reduction.hpp"
#include "runtime/float_mode.hpp"

namespace fusedloss {
namespace {

constexpr std::int64_t kBlock = 512;

// Consecutive rows go to different copies of a small table, so that none waits for the last.
template <int Copies>
void count_slots(const std::int32_t* slot, const double* weight, std::int64_t count,
                 double* table) {
  const auto add = [&](std::int64_t i, int copy) {
    table[std::int64_t(slot[i]) * Copies + copy] += weight ? weight[i] : 1;
  };
  std::int64_t i = 0;
  for (; i + Copies <= count; i += Copies) {
    for (int copy = 0; copy < Copies; ++copy) add(i + copy, copy);
  }
  for (; i < count; ++i) add(i, 0);
}

// `own` is laid out as in `class_moments`. A single row has no `spreads`.
template <bool Weighted>
FL_INLINE void absorb_rows(double* __restrict own, double weight, const double* __restrict means,
                           const double* spreads, std::int64_t columns) {
  if (weight == 0) return;
  const Arrival<double> next = arrival<Weighted>(own[0], weight);
  own[0] += weight;
  for (std::int64_t j = 0; j < columns; ++j)
    recentre<Weighted, false>(own[1 + j], own[1 + columns + j], means[j], next);
  for (std::int64_t j = 0; j < columns && spreads; ++j) own[1 + columns + j] += spreads[j];
}

}  // namespace

void cross_tables(const Key& classes, const std::vector<Key>& features, const double* weight,
                  double* tables) {
  const Target& target = current_target();
  const KeyReader labels(classes, target);
  std::vector<KeyReader> readers;
  std::int64_t size = features.empty() ? classes.range.size : 0;
  for (const Key& key : features) {
    readers.emplace_back(key, target);
    size += std::int64_t(key.range.size) * classes.range.size;
  }
  const int copies = size <= 512 ? 4 : 1;
  const auto count = copies > 1 ? count_slots<4> : count_slots<1>;
  const auto run = [&](std::int64_t begin, std::int64_t end, double* sums) {
    const FloatMode mode;
    std::int32_t slot[kBlock] = {};
    for (; begin < end; begin += kBlock) {
      const std::int64_t rows = std::min(kBlock, end - begin);
      double* table = sums;
      for (std::size_t j = 0; j < std::max<std::size_t>(features.size(), 1); ++j) {
        if (!features.empty()) readers[j].add_to(slot, true, begin, rows);
        labels.add_to(slot, features.empty(), begin, rows);
        count(slot, weight ? weight + begin : nullptr, rows, table);
        if (!features.empty())
          table += std::int64_t(features[j].range.size) * classes.range.size * copies;
      }
    }
    return Tally();
  };
  Tally tally;
  const std::int64_t rows = classes.values.size();
  const Buffer<double> sums =
      sum_chunks(rows, kBlock, size * copies, 4.0 * rows * (features.size() + 1), run, tally);
  for (std::int64_t i = 0; i < size; ++i)
    tables[i] = std::accumulate(&sums[i * copies], &sums[i * copies] + copies, 0.0);
}

void class_moments(const Key& classes, const View& matrix, const View& less, const double* weight,
                   double* moments) {
  const Target& target = current_target();
  const KeyReader labels(classes, target);
  const Traversal down(matrix.leading(1));
  const Traversal by_rows = matrix.rank == 1 ? down : down.with_next_axis(true);
  const Source source({matrix, {}}, by_rows, target), subtracted({less, {}}, by_rows, target);
  const std::int64_t rows = matrix.shape[0], columns = matrix.size() / rows,
                     width = 1 + 2 * columns;
  const std::int64_t height = std::clamp<std::int64_t>(4096 / columns, 8, kBlock),
                     size = classes.range.size * width;
  const auto run = [&](std::int64_t begin, std::int64_t end, double* sums) {
    const FloatMode mode;
    std::int32_t slot[kBlock] = {};
    const Buffer<double> staged(height * columns), differences(less ? height * columns : 0);
    for (; begin < end; begin += height) {
      const std::int64_t count = std::min(height, end - begin);
      labels.add_to(slot, true, begin, count);
      note_work(count * columns);
      const double* x = source.read(staged.get(), begin * columns, count * columns);
      if (less) {
        const double* other = subtracted.read(differences.get(), begin * columns, count * columns);
        for (std::int64_t i = 0; i < count * columns; ++i) differences[i] = x[i] - other[i];
        x = differences.get();
      }
      const auto add_rows = [&](auto known_columns) {
        for (std::int64_t i = 0; i < count; ++i) {
          double* own = sums + slot[i] * (1 + 2 * known_columns);
          const double* row = x + i * known_columns;
          weight ? absorb_rows<true>(own, weight[begin + i], row, nullptr, known_columns)
                 : absorb_rows<false>(own, 1, row, nullptr, known_columns);
        }
      };
      columns == 1 ? add_rows(std::integral_constant<std::int64_t, 1>()) : add_rows(columns);
    }
    return Tally();
  };
  const auto merge = [&](double* total, const double* part) {
    for (std::int64_t at = 0; at < size; at += width)
      absorb_rows<true>(total + at, part[at], part + at + 1, part + at + 1 + columns, columns);
  };
  Tally tally;
  std::copy_n(sum_chunks(rows, height, size, 4.0 * rows * (columns + 3), run, tally, merge).get(),
              size, moments);
}

void sort_rows(const Key& key, std::int64_t* rows, std::int64_t* ends) {
  const std::int64_t count = key.values.size();
  const Buffer<std::int32_t> ranks(count);
  std::fill_n(ranks.get(), count, 0);
  KeyReader(key, current_target()).add_to(ranks.get(), true, 0, count);
  std::fill_n(ends, key.range.size, 0);
  for (std::int64_t i = 0; i < count; note_step(++i)) ++ends[ranks[i]];
  std::exclusive_scan(ends, ends + key.range.size, ends, std::int64_t(0));
  for (std::int64_t i = 0; i < count; note_step(++i)) rows[ends[ranks[i]]++] = i;
}

}  // namespace fusedloss
