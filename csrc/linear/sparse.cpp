#include "linear/sparse.hpp"

#include <algorithm>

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
  if (!matrix.is_by_rows) cut_columns();
}

// Clamped, as the indices are, in case the matrix has changed since its check.
std::int64_t SparseDesign::start(std::int64_t run) const {
  return std::clamp<std::int64_t>(integer_at(matrix_.starts, matrix_.has_wide_indices, run), 0,
                                  matrix_.entries);
}

// A block should hold several entries of each column. Unsorted columns can only be one block.
void SparseDesign::cut_columns() {
  std::int64_t blocks = 1;
  while (blocks < 64 && 2 * blocks * 1024 <= rows &&
         matrix_.entries >= (blocks > 1 ? 128 : 8) * blocks * columns)
    blocks *= 2;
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
  if (is_sorted) return;
  height_ = padded(rows);
  cuts_.resize(2 * columns);
  for (std::int64_t j = 0; j < columns; ++j) cuts_[j] = start(j), cuts_[columns + j] = start(j + 1);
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

}  // namespace fusedloss
