#include "linear/dense.hpp"

#include <algorithm>
#include <numeric>

#include "runtime/float_mode.hpp"
#include "runtime/interrupts.hpp"

namespace fusedloss {
namespace {

// A block and the next one, which is being prefetched, should both fit in the second cache.
constexpr std::int64_t kFirstCacheBytes = 16 << 10, kSecondCacheBytes = 256 << 10;

std::int64_t rows_within(std::int64_t bytes, std::int64_t row_bytes, std::int64_t unit,
                         std::int64_t most) {
  return std::clamp(bytes / row_bytes / unit * unit, unit, most);
}

}  // namespace

DenseDesign::DenseDesign(const View& matrix)
    : Design(matrix.shape[0], matrix.shape[1]),
      shape_{matrix.shape[0], matrix.shape[1]},
      strides_{matrix.strides[0], matrix.strides[1]},
      matrix_{matrix.data, matrix.dtype, matrix.swapped, 2, shape_, strides_} {
  const std::int64_t size = kItemSize[matrix.dtype];
  if (matrix.swapped ||
      (reinterpret_cast<std::uintptr_t>(matrix.data) | strides_[0] | strides_[1]) % size)
    return;
  if (strides_[0] == size) {
    runs_ = Runs::kColumns;
    if (rows > 1 && strides_[1] == rows * size && 64 * columns * size > 2 * kSecondCacheBytes) {
      const std::ptrdiff_t shape[] = {columns, rows}, strides[] = {strides_[1], size};
      transposed_ =
          std::make_unique<DenseDesign>(View{matrix.data, matrix.dtype, false, 2, shape, strides});
    }
  } else if (strides_[1] == size && (strides_[0] == columns * size || columns == padded(columns))) {
    runs_ = Runs::kRows;
  }
}

// Columns need long runs for memory to stream, and multiclass losses take whole tiles of rows.
std::int64_t DenseDesign::block_rows(std::int64_t outputs) const {
  const std::int64_t row_bytes = columns * (runs_ == Runs::kNeither ? 8 : kItemSize[matrix_.dtype]);
  if (runs_ == Runs::kColumns || outputs > 1)
    return rows_within(kSecondCacheBytes, std::max(row_bytes, 32 * outputs), 64,
                       outputs > 1 ? 256 : 1024);
  if (32 * row_bytes > kSecondCacheBytes) return rows_within(kSecondCacheBytes, row_bytes, 8, 32);
  return rows_within(kFirstCacheBytes, row_bytes, 32, 512);
}

void DenseDesign::stage(const Target& target, std::int64_t first, std::int64_t count,
                        const double* centre, double* to, std::int64_t step) const {
  const auto finish = [&](const auto* __restrict from, double* __restrict row) {
    for (std::int64_t j = 0; j < columns; ++j) row[j] = from[j] - (centre ? centre[j] : 0);
  };
  const Operand source(matrix_, Traversal(matrix_.leading(1)).with_next_axis(true), target);
  for (std::int64_t i = 0; i < count; ++i) {
    double* row = to + i * step;
    const char* from = matrix_.data + (first + i) * strides_[0];
    if (runs_ == Runs::kRows && matrix_.dtype == kFloat64) {
      finish(reinterpret_cast<const double*>(from), row);
    } else {
      source.copy_to(row, (first + i) * columns, columns);
      for (std::int64_t j = 0; j < columns && centre; ++j) row[j] -= centre[j];
    }
    if (centre) row[columns] = 1;
  }
}

// A row is read up to its padding, into the next. That is safe since those numbers are finite, and
// meet coefficients of 0. The last rows, and other layouts, are copied.
template <class Use>
void DenseDesign::with_runs(Worker& worker, const RowBlock& block, int half, bool is_staged,
                            const Use& use) const {
  const ProductKernels& products = worker.target.products;
  const std::size_t width = padded(columns), count = block.count;
  const bool are_rows = runs_ == Runs::kRows;
  const bool is_direct =
      are_rows ? (rows - block.first - block.count) * columns >= std::int64_t(width) - columns
               : runs_ == Runs::kColumns && block.count == padded(block.count);
  if (!is_direct) {
    if (!is_staged) {
      worker.staged.resize(count * width);
      stage(worker.target, block.first, block.count, nullptr, worker.staged.data(), width);
    }
    return use(products.wide,
               DenseRuns<double>{worker.staged.data(), std::ptrdiff_t(width), count, width}, true);
  }
  const auto direct = [&](const auto& kernels, auto item) {
    const char* corner = matrix_.data + block.first * strides_[0];
    const std::ptrdiff_t stride = strides_[!are_rows];
    const std::size_t runs = are_rows ? count : columns;
    const bool fetches = rows * columns * sizeof item > 4 * kSecondCacheBytes &&
                         count * columns * sizeof item <= 2 * kSecondCacheBytes;
    const void* upcoming =
        offset_address(corner, block.count * strides_[0] + half * std::int64_t(runs / 2) * stride);
    use(kernels,
        DenseRuns<decltype(item)>{reinterpret_cast<const decltype(item)*>(corner),
                                  stride / std::ptrdiff_t(sizeof item), runs,
                                  are_rows ? width : count, fetches ? upcoming : nullptr},
        are_rows);
  };
  matrix_.dtype == kFloat32 ? direct(products.single, float()) : direct(products.wide, double());
}

void DenseDesign::add_scores(Worker& worker, const RowBlock& block) const {
  const Factors factors{worker.coefficients, padded(columns), 1, std::size_t(worker.outputs)};
  with_runs(worker, block, 0, false, [&](const auto& products, const auto& runs, bool are_rows) {
    (are_rows ? products.dots : products.combine)(runs, factors, block.scores);
  });
}

void DenseDesign::add_gradient(Worker& worker, const RowBlock& block, bool was_scored,
                               double* gradient) const {
  const Factors factors{block.slopes.data, block.slopes.step, 1, std::size_t(worker.outputs)};
  with_runs(
      worker, block, 1, was_scored, [&](const auto& products, const auto& runs, bool are_rows) {
        (are_rows ? products.combine : products.dots)(runs, factors, {gradient, padded(columns)});
      });
}

// Only strips on or below the diagonal are computed.
void DenseDesign::gram(const double* weights, const double* centre, std::int64_t every,
                       double* to) const {
  constexpr std::int64_t kTile = 64, kStrip = 32;
  const Target& target = current_target();
  // An odd number of cache lines between rows spreads a strip over the cache's sets.
  const std::int64_t width = columns + 1, step = padded(width) | kRunPadding;
  const auto run = [&](std::int64_t begin, std::int64_t end, double* sums) {
    const FloatMode mode(true);
    std::vector<double> tile(kTile * step), weighted(weights ? kTile * step : 0);
    for (; begin < end; begin += kTile * every) {
      const std::int64_t count = std::min(kTile, end - begin);
      stage(target, begin, count, centre, tile.data(), step);
      std::size_t kept = weights ? 0 : count;
      for (std::int64_t i = 0; i < count && weights; ++i) {
        const double weight = weights[begin + i];
        if (weight == 0) continue;
        if (std::int64_t(kept) < i) std::copy_n(&tile[i * step], width, &tile[kept * step]);
        for (std::int64_t j = 0; j < width; ++j)
          weighted[kept * step + j] = weight * tile[i * step + j];
        ++kept;
      }
      for (std::int64_t j = 0; j < width && kept > 0; j += kStrip) {
        target.products.wide.combine(
            {&tile[j], step, kept, std::size_t(std::min(kStrip, padded(width) - j))},
            {&(weights ? weighted : tile)[j], 1, step, std::size_t(width - j)},
            {sums + j * step + j, step});
        note_work(kept * (width - j));
      }
    }
    return Tally();
  };
  Tally tally;
  const Buffer<double> sums =
      sum_chunks(rows, kTile * every, width * step, double(rows) / every * width * (4 + width / 4),
                 run, tally);
  for (std::int64_t k = 0; k < width; ++k) {
    for (std::int64_t j = 0; j <= k; ++j)
      to[k * width + j] = to[j * width + k] = sums[k * step + j];
  }
}

template <class T>
void DenseDesign::moments_by_column(const double* weights, const double* centre, double* to) const {
  constexpr std::int64_t kLanes = 8, kPiece = 1024;
  const std::vector<double> ones(kPiece, 1.0);
  // The last column is the intercept's.
  const auto add = [&](const auto* x, bool moves, double middle, std::int64_t j) {
    to[j] = to[columns + 1 + j] = 0;
    for (std::int64_t first = 0; first < rows; first += kPiece) {
      const std::int64_t count = std::min(kPiece, rows - first);
      const double* weight = weights ? weights + first : ones.data();
      const auto* own = x + moves * first;
      double sums[kLanes] = {}, squares[kLanes] = {};
      const auto take = [&](std::int64_t i, std::int64_t lane) {
        const double deviation = own[i] - middle, part = weight[i] * deviation;
        sums[lane] += part, squares[lane] += part * deviation;
      };
      std::int64_t i = 0;
      for (; i + kLanes <= count; i += kLanes)
        for (std::int64_t lane = 0; lane < kLanes; ++lane) take(i + lane, lane);
      for (; i < count; ++i) take(i, 0);
      to[j] += std::accumulate(sums, sums + kLanes, 0.0);
      to[columns + 1 + j] += std::accumulate(squares, squares + kLanes, 0.0);
      note_work(count);
    }
  };
  run_ranges(columns + 1, threads_for(4.0 * rows * columns), [&](std::int64_t j, std::int64_t end) {
    const FloatMode mode;
    for (; j < std::min(end, columns); ++j)
      add(reinterpret_cast<const T*>(matrix_.data + j * strides_[1]), true, centre[j], j);
    if (j < end) add(ones.data(), false, 0, j);
  });
}

void DenseDesign::moments(const double* weights, const double* centre, double* to) const {
  if (runs_ == Runs::kColumns && columns > 1) {
    return matrix_.dtype == kFloat32 ? moments_by_column<float>(weights, centre, to)
                                     : moments_by_column<double>(weights, centre, to);
  }
  const Target& target = current_target();
  const std::int64_t width = columns + 1, step = padded(width),
                     height = rows_within(kFirstCacheBytes, 8 * step, 8, 256);
  const auto run = [&](std::int64_t begin, std::int64_t end, double* sums) {
    const FloatMode mode;
    std::vector<double> tile(height * step);
    constexpr double one = 1;
    for (; begin < end; begin += height) {
      const std::int64_t count = std::min(height, end - begin);
      const Factors factors{weights ? weights + begin : &one, 0, weights ? 1 : 0, 1};
      const DenseRuns<double> runs{tile.data(), step, std::size_t(count), std::size_t(step)};
      stage(target, begin, count, centre, tile.data(), step);
      target.products.wide.combine(runs, factors, {sums, 0});
      note_work(count * width);
      for (double& x : tile) x *= x;
      target.products.wide.combine(runs, factors, {sums + step, 0});
    }
    return Tally();
  };
  Tally tally;
  const Buffer<double> sums = sum_chunks(rows, height, 2 * step, 4.0 * rows * width, run, tally);
  std::copy_n(&sums[0], width, to);
  std::copy_n(&sums[step], width, to + width);
}

}  // namespace fusedloss
