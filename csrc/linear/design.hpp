// The features of a linear model, and one sweep over them. It knows no loss.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "ops/reduction.hpp"
#include "runtime/dispatch.hpp"

namespace fusedloss {

// Some rows in the middle of a sweep. Each output has a run of scores, and one of slopes to set.
struct RowBlock {
  std::int64_t first, count;
  Grid<double> scores, slopes;
};

using BlockStep = std::function<void(const RowBlock&, Tally&)>;

// Parameters and gradients have a row for each output: the coefficients, and then the intercept.
struct Sweep {
  std::int64_t outputs;
  const double* parameters;  // null if no scores are wanted
  double* gradient;          // is set to `factor` x the sum of slope x (features, 1); may be null
  double factor;
  bool flushes_subnormals;
  BlockStep step;
};

class Design {
 public:
  Design(std::int64_t row_count, std::int64_t column_count)
      : rows(row_count), columns(column_count) {}
  virtual ~Design() = default;

  // Scores a block of rows, steps it, and adds it to the gradient while it is still in cache.
  Tally sweep(const Sweep& sweep) const;

  const std::int64_t rows, columns;

 protected:
  // One thread's part in a sweep.
  struct Worker {
    const Target& target;
    std::int64_t outputs;
    const double* coefficients;  // in the design's layout, as the gradient is
    std::vector<double> staged;
    std::vector<std::int64_t> bounds;
  };

  // Coefficient j of output k is at k step + j inner, among `size` numbers.
  struct Layout {
    std::int64_t step, inner, size;
  };

  virtual Layout layout(std::int64_t outputs) const = 0;
  // For one output, in units of a dense entry.
  virtual std::int64_t work() const = 0;
  virtual std::int64_t block_rows(std::int64_t outputs) const = 0;
  // How many of `count` rows, which fit in a block, the next block takes.
  virtual std::int64_t trimmed(std::int64_t count) const { return count; }
  // The scores start as the intercepts. Slopes are 0 past the last row, up to the padding.
  virtual void add_scores(Worker& worker, const RowBlock& block) const = 0;
  virtual void add_gradient(Worker& worker, const RowBlock& block, bool was_scored,
                            double* gradient) const = 0;

  // Set where a block of rows would hold too little of each column for memory to stream. A sweep
  // then reads whole columns, twice.
  std::unique_ptr<Design> transposed_;

 private:
  Tally sweep_twice(const Sweep& sweep) const;
};

}  // namespace fusedloss
