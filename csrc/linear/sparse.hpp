// Features as a compressed sparse matrix, by rows or by columns.
#pragma once

#include <algorithm>

#include "linear/design.hpp"

namespace fusedloss {

struct Compressed {
  const void *values, *indices, *starts;
  bool has_wide_values, has_wide_indices;
  std::int64_t entries;  // that both `values` and `indices` hold
  bool is_by_rows;
};

class SparseDesign final : public Design {
 public:
  SparseDesign(const Compressed& matrix, std::int64_t rows, std::int64_t columns);

  bool is_by_rows() const { return matrix_.is_by_rows; }
  std::int64_t entries() const { return matrix_.entries; }
  // A run is a row or a column, whichever the matrix is stored by.
  std::int64_t size_of(std::int64_t run) const {
    return std::max<std::int64_t>(start(run + 1) - start(run), 0);
  }
  // Calls `visit(index, value)` for each entry of a run.
  template <class Visit> void for_each_in(std::int64_t run, const Visit& visit) const {
    const std::int64_t begin = start(run), end = start(run + 1);
    const std::uint64_t last = (matrix_.is_by_rows ? columns : rows) - 1;
    const auto loop = [&](const auto* values, const auto* indices) {
      for (std::int64_t e = begin; e < end; ++e)
        visit(std::int64_t(std::min(std::uint64_t(indices[e]), last)), double(values[e]));
    };
    const auto with_values = [&](const auto* indices) {
      matrix_.has_wide_values ? loop(static_cast<const double*>(matrix_.values), indices)
                              : loop(static_cast<const float*>(matrix_.values), indices);
    };
    matrix_.has_wide_indices ? with_values(static_cast<const std::int64_t*>(matrix_.indices))
                             : with_values(static_cast<const std::int32_t*>(matrix_.indices));
  }

  bool has_repeated_entries() const;
  // As DenseDesign's, if no entry is repeated.
  void moments(const double* weights, const double* centre, double* to) const;
  // The weighted sum of x x^T, for the features alone. The matrix must be by rows.
  void gram(const double* weights, double* to) const;

 private:
  static std::int64_t lanes_of(std::int64_t outputs) {
    return outputs == 1 ? 1 : (outputs + kOutputPadding - 1) / kOutputPadding * kOutputPadding;
  }
  Layout layout(std::int64_t outputs) const override {
    return {1, lanes_of(outputs), lanes_of(outputs) * columns};
  }
  std::int64_t work() const override { return 6 * matrix_.entries; }
  std::int64_t block_rows(std::int64_t) const override { return height_; }
  void add_scores(Worker& worker, const RowBlock& block) const override;
  void add_gradient(Worker& worker, const RowBlock& block, bool was_scored,
                    double* gradient) const override;

  std::int64_t start(std::int64_t run) const;
  bool cut_columns();
  SparseRuns runs(Worker& worker, const RowBlock& block) const;
  const SparseProducts& products(const Worker& worker) const {
    return worker.target.products.sparse[matrix_.has_wide_values][matrix_.has_wide_indices];
  }

  Compressed matrix_;
  std::int64_t height_;
  std::vector<std::int64_t> cuts_;  // for each block of rows, where it starts in each column
};

}  // namespace fusedloss
