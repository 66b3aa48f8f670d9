// Features as a matrix of float32 or float64, with any strides.
#pragma once

#include "arrays/operand.hpp"
#include "linear/design.hpp"

namespace fusedloss {

class DenseDesign final : public Design {
 public:
  explicit DenseDesign(const View& matrix);
  DenseDesign(const DenseDesign&) = delete;

  // With x the features less `centre`, followed by 1, and h a weight for each row (null for 1):
  // the sum of h x x^T over every `every`-th tile of rows,
  void gram(const double* weights, const double* centre, std::int64_t every, double* to) const;
  // and the sums of h x and of h x^2.
  void moments(const double* weights, const double* centre, double* to) const;

 private:
  enum class Runs { kRows, kColumns, kNeither };

  Layout layout(std::int64_t outputs) const override {
    return {padded(columns), 1, outputs * padded(columns)};
  }
  std::int64_t work() const override { return rows * columns; }
  std::int64_t block_rows(std::int64_t outputs) const override;
  // A ragged end has to be copied, so it gets a block of its own.
  std::int64_t trimmed(std::int64_t count) const override {
    return runs_ == Runs::kColumns && count > kRunPadding ? count - count % kRunPadding : count;
  }
  void add_scores(Worker& worker, const RowBlock& block) const override;
  void add_gradient(Worker& worker, const RowBlock& block, bool was_scored,
                    double* gradient) const override;

  // Calls `use(products, runs, are_rows)`. `half` says which part of the next block to prefetch.
  template <class Use>
  void with_runs(Worker& worker, const RowBlock& block, int half, bool is_staged,
                 const Use& use) const;
  template <class T>
  void moments_by_column(const double* weights, const double* centre, double* to) const;
  // Copies rows as float64, `step` apart. Given a centre, it gives the x of `gram`.
  void stage(const Target& target, std::int64_t first, std::int64_t count, const double* centre,
             double* to, std::int64_t step) const;

  std::ptrdiff_t shape_[2], strides_[2];
  View matrix_;
  Runs runs_ = Runs::kNeither;
};

}  // namespace fusedloss
