// Reads an evaluation's arrays a block of rows at a time, and computes their losses in float64.
#pragma once

#include <optional>

#include "arrays/operand.hpp"
#include "evaluation/job.hpp"
#include "runtime/buffer.hpp"

namespace fusedloss {

// The rows whose losses are held at once.
constexpr std::int64_t kPieceRows = 1024;

// The arrays of a job, ready to read from any thread.
struct JobSources {
  explicit JobSources(const EvaluationJob& job);

  const EvaluationJob& job;
  const Target& target;
  const Traversal rows;
  const Source y, weight;
  std::vector<Source> predictions;
  std::vector<KeyReader> keys;
};

// One for each thread. Bad input is noted in `tally`.
class RowLosses {
 public:
  RowLosses(const JobSources& sources, std::int64_t most_rows);

  // Later calls are about these rows, and count from the first of them.
  void load(std::int64_t begin, std::int64_t count);
  // Sets the weights. Rows of weight 0 are never read, and their losses are 0.
  void weigh(const Cohort& cohort);

  const double* weights() const { return is_weighted_ ? weight_.get() : nullptr; }
  bool leaves_rows_out() const { return leaves_rows_out_; }
  bool is_missing(std::int64_t row) const {
    return omittable_ && omittable_[row] != omittable_[row];
  }

  // At most kPieceRows values. Returns their sum, or NaN if that did not come with them.
  double compute(const Measure& measure, std::int64_t first, std::int64_t count, double* to);
  // For a function of a mean, whose terms may be beyond float64. Call `compute` first.
  Unbounded exact_value(const Measure& measure, std::int64_t first, std::int64_t i) const;

  // The memory that follows these rows, to prefetch.
  void add_upcoming(Upcoming& upcoming, std::size_t predictions, std::int64_t row) const;
  void add_shared_upcoming(Upcoming& upcoming, std::int64_t row) const;

  Tally tally;
  bool needs_more_range = false;

 private:
  double compute(const Term& term, std::int64_t first, std::int64_t count, double* to);
  double compute_sum(const Measure& measure, std::int64_t first, std::int64_t count, double* to);
  Arrays slice(const MaskedView& z, std::int64_t first, std::int64_t count);
  void find_missing_distributions();

  const JobSources& sources_;
  const EvaluationJob& job_;
  std::int64_t begin_ = 0, count_ = 0;
  Buffer<double> staged_y_, staged_z_, weight_, counts_, baseline_, term_;
  const double *y_ = nullptr, *z_ = nullptr;
  const double* omittable_ = nullptr;  // NaN where a target is missing and may be omitted
  std::optional<std::pair<std::size_t, std::int64_t>> loaded_;  // the array and first row of `z_`
  bool is_weighted_ = false, leaves_rows_out_ = false;
  std::ptrdiff_t shape_[2];
};

}  // namespace fusedloss
