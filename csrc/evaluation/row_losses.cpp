#include "evaluation/row_losses.hpp"

#include <limits>

#include "ops/row_job.hpp"
#include "runtime/float_mode.hpp"

namespace fusedloss {
namespace {

constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
constexpr std::ptrdiff_t kDoubleStride = sizeof(double);

// An array with a class axis is not read through its source.
MaskedView if_vector(const MaskedView& view) { return view.values.rank == 1 ? view : MaskedView(); }

void add_stream(Upcoming& upcoming, const Operand& array, std::int64_t row) {
  if (array) upcoming.add(array.address_if_contiguous(row), 8 * array.item_size());
}

}  // namespace

JobSources::JobSources(const EvaluationJob& given)
    : job(given),
      target(current_target()),
      rows(job.y.values.leading(1)),
      y(if_vector(job.y), rows, target),
      weight(job.weight, rows, target) {
  predictions.reserve(job.predictions.size());
  for (const MaskedView& z : job.predictions) predictions.emplace_back(if_vector(z), rows, target);
  for (const Key& key : job.keys) keys.emplace_back(key, target);
}

RowLosses::RowLosses(const JobSources& sources, std::int64_t most_rows)
    : sources_(sources),
      job_(sources.job),
      staged_y_(most_rows),
      staged_z_(kPieceRows),
      weight_(most_rows + kLargestPack),
      counts_(most_rows),
      baseline_(job_.baseline.empty() ? 0 : most_rows),
      term_(kPieceRows) {}

void RowLosses::load(std::int64_t begin, std::int64_t count) {
  begin_ = begin;
  count_ = count;
  loaded_.reset();
  if (sources_.y.values) {
    y_ = sources_.y.read(staged_y_.get(), begin, count);
    omittable_ = job_.omits_missing ? y_ : nullptr;
  } else if (job_.omits_missing) {
    find_missing_distributions();
  }
}

// Python turns a mask into an error unless missing targets are omitted.
void RowLosses::find_missing_distributions() {
  const std::int64_t classes = job_.y.values.shape[1];
  const Operand masses(job_.y.values, sources_.rows.with_next_axis(true), sources_.target);
  std::fill_n(staged_y_.get(), count_, 0.0);
  for (std::int64_t done = 0; done < count_ * classes; done += kPieceRows) {
    const std::int64_t part = std::min(kPieceRows, count_ * classes - done);
    masses.copy_to(term_.get(), begin_ * classes + done, part);
    for (std::int64_t i = 0; i < part; ++i) {
      if (term_[i] != term_[i]) staged_y_[(done + i) / classes] = kNan;
    }
  }
  if (const Operand mask(job_.y.mask, sources_.rows, sources_.target); mask)
    mask.fill_where_set(kNan, staged_y_.get(), begin_, count_);
  omittable_ = staged_y_.get();
}

void RowLosses::weigh(const Cohort& cohort) {
  is_weighted_ = job_.is_weighted(cohort);
  leaves_rows_out_ = false;
  if (is_weighted_) {
    if (sources_.weight.values) {
      sources_.weight.copy_to(weight_.get(), begin_, count_);
    } else {
      std::fill_n(weight_.get(), count_, 1.0);
    }
    const auto screen = [&](const double* targets) {
      const Screening result =
          sources_.target.moments.screen(targets, weight_.get(), counts_.get(), count_);
      leaves_rows_out_ = result.left_out > 0;
      tally.fault.found |= !result.is_valid;
    };
    screen(omittable_);
    if (cohort.weigher) {
      const Arrays arrays = slice(job_.predictions[cohort.measures[0][0].predictions], 0, count_);
      const Traversal rows(arrays.z.values.leading(1));
      const RowJob job(*cohort.weigher, arrays, rows);
      for (std::int64_t first = 0; first < count_; first += kMostTileRows) {
        const std::int64_t part = std::min<std::int64_t>(kMostTileRows, count_ - first);
        job.read_weights(term_.get(), first, part, 1);
        for (std::int64_t i = 0; i < part; ++i) weight_[first + i] *= term_[i];
      }
      screen(nullptr);
    }
  }
  for (std::int64_t first = 0; first < count_ && !job_.baseline.empty(); first += kPieceRows)
    compute_sum(job_.baseline, first, std::min(kPieceRows, count_ - first), &baseline_[first]);
}

// The views share `shape_`, so they hold until the next slice.
Arrays RowLosses::slice(const MaskedView& z, std::int64_t first, std::int64_t count) {
  shape_[0] = count;
  shape_[1] = z.values.shape[1];
  const auto cut = [&](const View& view) { return view.rows_from(begin_ + first, shape_); };
  Arrays arrays{
      {cut(job_.y.values), cut(job_.y.mask)}, {cut(z.values), cut(z.mask)}, {}, {}, {}, {}};
  if (leaves_rows_out_) {
    arrays.weight.values = {
        reinterpret_cast<char*>(&counts_[first]), kFloat64, false, 1, shape_, &kDoubleStride};
  }
  return arrays;
}

double RowLosses::compute(const Term& term, std::int64_t first, std::int64_t count, double* to) {
  if (const auto* loss = std::get_if<MulticlassLoss>(term.loss)) {
    Arrays arrays = slice(job_.predictions[term.predictions], first, count);
    arrays.values = {reinterpret_cast<char*>(to), kFloat64, false, 1, shape_, &kDoubleStride};
    const Traversal rows(arrays.values);
    tally.fault.add(loss->evaluate(arrays, rows, Reduction::kNone).fault);
    return kNan;
  }
  note_work(count);
  if (loaded_ != std::pair(term.predictions, first)) {
    z_ = sources_.predictions[term.predictions].read(staged_z_.get(), begin_ + first, count);
    loaded_ = {term.predictions, first};
  }
  const PointwiseLoss& loss = std::get<PointwiseLoss>(*term.loss);
  const Step step(sources_.target, loss.formula, {}, 0);
  const Block<double> block{
      y_ + first,        z_, leaves_rows_out_ ? &counts_[first] : nullptr, to, nullptr, nullptr,
      std::size_t(count)};
  Total total;
  if (const FloatMode mode(loss.formula.entry->saturates); step.run(block, total, tally))
    return total.ordinary();
  step.rescue(block, total, tally, [](std::size_t) { return std::int64_t(-1); });
  needs_more_range |= !loss.is_additive();
  return kNan;
}

double RowLosses::compute_sum(const Measure& measure, std::int64_t first, std::int64_t count,
                              double* to) {
  const double sum = compute(measure[0], first, count, to), leading = measure[0].coefficient;
  if (measure.size() == 1 && leading == 1) return sum;
  for (std::int64_t i = 0; i < count; ++i) to[i] *= leading;
  for (std::size_t t = 1; t < measure.size(); ++t) {
    compute(measure[t], first, count, term_.get());
    const double coefficient = measure[t].coefficient, *values = term_.get();
    for (std::int64_t i = 0; i < count; ++i) to[i] += coefficient * values[i];
  }
  return kNan;
}

double RowLosses::compute(const Measure& measure, std::int64_t first, std::int64_t count,
                          double* to) {
  const double sum = compute_sum(measure, first, count, to);
  if (job_.baseline.empty()) return sum;
  const double* baseline = &baseline_[first];
  for (std::int64_t i = 0; i < count; ++i) to[i] -= baseline[i];
  return kNan;
}

Unbounded RowLosses::exact_value(const Measure& measure, std::int64_t first, std::int64_t i) const {
  const BoundFormula& formula = std::get<PointwiseLoss>(*measure[0].loss).formula;
  return formula.entry->unbounded(formula.parameters(), y_[first + i], z_[i], 1.0).value;
}

void RowLosses::add_upcoming(Upcoming& upcoming, std::size_t predictions, std::int64_t row) const {
  add_stream(upcoming, sources_.predictions[predictions].values, begin_ + row);
}

void RowLosses::add_shared_upcoming(Upcoming& upcoming, std::int64_t row) const {
  for (const Operand* array : {&sources_.y.values, &sources_.weight.values})
    add_stream(upcoming, *array, begin_ + count_ + row);
  for (const KeyReader& key : sources_.keys)
    add_stream(upcoming, key.values, begin_ + count_ + row);
}

}  // namespace fusedloss
