// Features as a compressed sparse matrix, by rows or by columns.
#pragma once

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
  void cut_columns();
  SparseRuns runs(Worker& worker, const RowBlock& block) const;
  const SparseProducts& products(const Worker& worker) const {
    return worker.target.products.sparse[matrix_.has_wide_values][matrix_.has_wide_indices];
  }

  Compressed matrix_;
  std::int64_t height_;
  std::vector<std::int64_t> cuts_;  // for each block of rows, where it starts in each column
};

}  // namespace fusedloss
