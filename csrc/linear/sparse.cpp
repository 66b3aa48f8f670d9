#include "linear/sparse.hpp"

#include <algorithm>

#include "runtime/float_mode.hpp"
#include "runtime/interrupts.hpp"

namespace fusedloss {
namespace {

std::int64_t integer_at(const void* array, bool is_wide, std::int64_t i) {
  return is_wide ? static_cast<const std::int64_t*>(array)[i]
                 : static_cast<const std::int32_t*>(array)[i];
}

}  // namespace

SparseDesign::SparseDesign(const Compressed& matrix, std::int64_t row_count,
                           std::int64_t column_count)
    : Design(row_count, column_count),
      matrix_(matrix),
      height_(std::clamp<std::int64_t>(8192 / (matrix.entries / rows + 1) / 64 * 64, 64, 512)) {
  if (matrix.is_by_rows || cut_columns()) return;
  Compressed turned = matrix;
  turned.is_by_rows = true;
  transposed_ = std::make_unique<SparseDesign>(turned, columns, rows);
}

// Clamped, as the indices are, in case the matrix has changed since its check.
std::int64_t SparseDesign::start(std::int64_t run) const {
  return std::clamp<std::int64_t>(integer_at(matrix_.starts, matrix_.has_wide_indices, run), 0,
                                  matrix_.entries);
}

// A block should hold a long run of each column, and the columns must be sorted.
bool SparseDesign::cut_columns() {
  std::int64_t blocks = 1;
  while (blocks < 64 && 2 * blocks * 1024 <= rows && matrix_.entries >= 192 * blocks * columns)
    blocks *= 2;
  if (blocks == 1) return false;
  height_ = padded((rows + blocks - 1) / blocks);
  cuts_.resize((blocks + 1) * columns);
  bool is_sorted = true;
  for (std::int64_t j = 0; j < columns && is_sorted; ++j) {
    std::int64_t entry = start(j), row = 0;
    const std::int64_t end = start(j + 1);
    for (std::int64_t block = 0; block < blocks; ++block) {
      cuts_[block * columns + j] = entry;
      for (; entry < end && (row = integer_at(matrix_.indices, matrix_.has_wide_indices, entry)) <
                                (block + 1) * height_;
           ++entry)
        is_sorted &= row >= block * height_;
    }
    cuts_[blocks * columns + j] = end;
  }
  return is_sorted;
}

SparseRuns SparseDesign::runs(Worker& worker, const RowBlock& block) const {
  const std::size_t count = block.count, width = columns;
  if (!matrix_.is_by_rows) {
    const std::int64_t* begin = &cuts_[block.first / height_ * columns];
    return {matrix_.values, matrix_.indices,          begin, begin + columns,
            width,          std::size_t(block.first), count};
  }
  worker.bounds.resize(count + 1);
  for (std::size_t i = 0; i <= count; ++i) worker.bounds[i] = start(block.first + i);
  return {matrix_.values, matrix_.indices, &worker.bounds[0], &worker.bounds[1], count, 0, width};
}

// Several outputs are transposed, so that an entry meets them all in one place.
void SparseDesign::add_scores(Worker& worker, const RowBlock& block) const {
  const auto product = matrix_.is_by_rows ? products(worker).dots : products(worker).combine;
  const std::int64_t outputs = worker.outputs, lanes = lanes_of(outputs);
  if (outputs == 1) return product(runs(worker, block), worker.coefficients, 1, block.scores.data);
  worker.staged.assign(block.count * lanes, 0.0);
  product(runs(worker, block), worker.coefficients, lanes, worker.staged.data());
  for (std::int64_t k = 0; k < outputs; ++k) {
    for (std::int64_t i = 0; i < block.count; ++i)
      block.scores.data[k * block.scores.step + i] += worker.staged[i * lanes + k];
  }
}

void SparseDesign::add_gradient(Worker& worker, const RowBlock& block, bool,
                                double* gradient) const {
  const auto product = matrix_.is_by_rows ? products(worker).combine : products(worker).dots;
  const std::int64_t outputs = worker.outputs, lanes = lanes_of(outputs);
  if (outputs == 1) return product(runs(worker, block), block.slopes.data, 1, gradient);
  worker.staged.assign(block.count * lanes, 0.0);
  for (std::int64_t k = 0; k < outputs; ++k) {
    for (std::int64_t i = 0; i < block.count; ++i)
      worker.staged[i * lanes + k] = block.slopes.data[k * block.slopes.step + i];
  }
  product(runs(worker, block), worker.staged.data(), lanes, gradient);
}

bool SparseDesign::has_repeated_entries() const {
  std::vector<std::int64_t> last_run;
  for (std::int64_t run = 0; run < (matrix_.is_by_rows ? rows : columns); ++run) {
    std::int64_t previous = -1;
    bool rises = true, repeats = false;
    if (last_run.empty())
      for_each_in(run, [&](std::int64_t i, double) { rises &= i > previous, previous = i; });
    if (!rises) last_run.assign(matrix_.is_by_rows ? columns : rows, -1);
    if (!last_run.empty())
      for_each_in(
          run, [&](std::int64_t i, double) { repeats |= last_run[i] == run, last_run[i] = run; });
    if (repeats) return true;
    note_work(1 + size_of(run) / 16);
  }
  return false;
}

void SparseDesign::moments(const double* weights, const double* centre, double* to) const {
  enum { kFirst, kSecond, kWeight, kRows, kSums };
  const auto run = [&](std::int64_t begin, std::int64_t end, double* sums) {
    const FloatMode mode;
    const auto add = [&](std::int64_t i, std::int64_t j, double x) {
      const double weight = weights ? weights[i] : 1, deviation = x - centre[j];
      double* own = sums + j * kSums;
      own[kFirst] += weight * deviation, own[kSecond] += weight * deviation * deviation;
      own[kWeight] += weight, own[kRows] += weight != 0;
    };
    for (std::int64_t k = begin; k < end; note_work(1 + size_of(k++) / 16)) {
      if (!matrix_.is_by_rows) {
        for_each_in(k, [&](std::int64_t i, double x) { add(i, k, x); });
      } else if (!weights || weights[k] != 0) {
        for_each_in(k, [&](std::int64_t j, double x) { add(k, j, x); });
      }
    }
    return Tally();
  };
  Tally tally;
  const Buffer<double> sums = sum_chunks(matrix_.is_by_rows ? rows : columns, 64, columns * kSums,
                                         2.0 * work(), run, tally);
  double total = weights ? 0 : rows, counted = total;
  for (std::int64_t i = 0; i < rows && weights; ++i)
    total += weights[i], counted += weights[i] != 0;
  const std::int64_t width = columns + 1;
  for (std::int64_t j = 0; j < columns; ++j) {
    const double* own = &sums[j * kSums];
    // The count keeps rounding from giving zeros to a full column, whose centre may be huge.
    const double of_zeros = own[kRows] == counted ? 0 : std::max(total - own[kWeight], 0.0);
    to[j] = own[kFirst] - of_zeros * centre[j];
    to[width + j] = own[kSecond] + of_zeros * centre[j] * centre[j];
  }
  to[columns] = to[width + columns] = total;
}

void SparseDesign::gram(const double* weights, double* to) const {
  const auto run = [&](std::int64_t begin, std::int64_t end, double* sums) {
    const FloatMode mode(true);
    std::vector<std::pair<std::int64_t, double>> row;
    for (std::int64_t i = begin; i < end; ++i) {
      const double weight = weights ? weights[i] : 1;
      if (weight == 0) continue;
      row.clear();
      for_each_in(i, [&](std::int64_t j, double x) { row.emplace_back(j, x); });
      for (std::size_t a = 0; a < row.size(); ++a) {
        double* line = sums + row[a].first * columns;
        const double factor = weight * row[a].second;
        for (std::size_t b = 0; b <= a; ++b) line[row[b].first] += factor * row[b].second;
      }
      note_work(1 + row.size() * row.size() / 16);
    }
    return Tally();
  };
  Tally tally;
  const Buffer<double> sums = sum_chunks(rows, 64, columns * columns,
                                         work() * (1 + 0.5 * matrix_.entries / rows), run, tally);
  // Each pair is on one side of the diagonal or the other, as its row's indices were ordered.
  for (std::int64_t k = 0; k < columns; ++k) {
    for (std::int64_t j = 0; j < k; ++j)
      to[k * columns + j] = to[j * columns + k] = sums[k * columns + j] + sums[j * columns + k];
    to[k * columns + k] = sums[k * columns + k];
  }
}

}  // namespace fusedloss
