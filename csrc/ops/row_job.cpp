#include "ops/row_job.hpp"

#include <cmath>
#include <limits>
#include <numeric>

#include "kernels/formula_table.hpp"
#include "ops/reduction.hpp"
#include "runtime/float_mode.hpp"
#include "runtime/interrupts.hpp"

namespace fusedloss {
namespace {

constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
constexpr std::int64_t kPiece = RowAccess::kPiece;

struct JobRow final : RowAccess {
  const RowJob& job;
  std::int64_t row;

  JobRow(const RowJob& whole, std::int64_t index) : job(whole), row(index) {
    has_label = job.has_labels;
    wants_derivatives = bool(job.grad);
    if (has_label) job.labels.copy_to(&label, row, 1);
  }

  void read(std::int64_t first_class, std::int64_t count, double* z,
            double* target) const override {
    note_work(count);
    job.z.read_row(z, row, {row, 1, first_class, count});
    if (!has_label) job.distributions.read_row(target, row, {row, 1, first_class, count});
  }

  void write(std::int64_t first_class, std::int64_t count, const double* grad,
             const double* hess) const override {
    job.grad.write_row(grad, row, {row, 1, first_class, count});
    if (job.hess) job.hess.write_row(hess, row, {row, 1, first_class, count});
  }
};

// a b, or NaN if a float64 cannot hold it in full.
double product_or_nan(double a, double b) {
  const double product = a * b;
  const bool is_held = ((b == 0) & (a > 0)) | (product >= std::numeric_limits<double>::min());
  return a == 0 ? 0 : is_held ? product : kNan;
}

}  // namespace

RowJob::RowJob(const MulticlassLoss& given, const Arrays& arrays, const Traversal& traversal)
    : loss(given),
      target(current_target()),
      rows(traversal),
      classes(arrays.z.values.shape[rows.rank()]),
      parameters{{loss.parameters.data(), loss.shaping},
                 double(classes),
                 loss.slack,
                 loss.single_factors.data(),
                 loss.wide_factors.data()},
      has_labels(arrays.y.values.rank == rows.rank()),
      labels({has_labels ? arrays.y.values : View(), {}}, rows, target),
      sample_weight(arrays.weight, rows, target),
      row_mask(arrays.y.mask, rows, target),
      values(arrays.values, rows, target),
      z(arrays.z, rows, classes, target),
      distributions({has_labels ? View() : arrays.y.values, {}}, rows, classes, target),
      // Measured: a formula that stashes in contiguous rows hides their reading behind its work.
      grad({arrays.grad, {}}, rows, classes, target,
           !arrays.overwrites_z() && (z.is_class_major() || !loss.formula->stashes),
           arrays.grad_factors),
      hess({arrays.hess, {}}, rows, classes, target),
      has_weights(sample_weight.values || row_mask || !loss.class_weights.empty() ||
                  (has_labels && loss.ignored_label)),
      overwrites_z(arrays.overwrites_z()) {}

double RowJob::mass_of(std::int64_t row) const {
  double masses[kPiece], mass = 0;
  for (std::int64_t first = 0; first < classes; first += kPiece) {
    const std::int64_t count = std::min(kPiece, classes - first);
    distributions.read_row(masses, row, {row, 1, first, count});
    mass = std::accumulate(masses, masses + count, mass);
  }
  return mass;
}

void RowJob::read_class_weights(double* to, const double* label, std::int64_t first_row,
                                std::int64_t count) const {
  const double* weight = loss.class_weights.data();
  for (std::int64_t i = 0; i < count && has_labels; ++i)
    to[i] = is_class(label[i]) ? weight[std::int64_t(label[i])] : kNan;
  if (has_labels) return;
  // Short rows are read several at a time.
  constexpr std::int64_t kRoom = 2048;
  double masses[kRoom];
  const std::int64_t height = std::max<std::int64_t>(kRoom / classes, 1);
  std::fill_n(to, count, 0.0);
  for (std::int64_t done = 0; done < count; done += height) {
    const std::int64_t part = std::min(height, count - done);
    for (std::int64_t first = 0; first < classes; first += kRoom) {
      const std::int64_t width = std::min(kRoom, classes - first);
      distributions.read_row(masses, first_row + done,
                             {first_row + done, part, first, part * width});
      target.scans.weigh_masses(masses, weight + first, part, width, to + done);
      note_work(part * width);
    }
  }
  // No formula will see a row of weight 0, and so find that it is no distribution.
  for (std::int64_t i = 0; i < count; ++i) {
    if (to[i] == 0 && !is_about_one(mass_of(first_row + i))) to[i] = kNan;
  }
}

void RowJob::read_weights(double* to, std::int64_t first_row, std::int64_t count,
                          double scale) const {
  const double* given = fusedloss::read_weights(sample_weight, row_mask, to, first_row, count);
  for (std::int64_t i = 0; i < count; ++i) to[i] = product_or_nan(given ? given[i] : 1, scale);
  const bool ignores = has_labels && loss.ignored_label;
  if (!ignores && loss.class_weights.empty()) return;
  double label[kMostTileRows];
  if (has_labels) labels.copy_to(label, first_row, count);
  if (ignores) {
    const double ignored = *loss.ignored_label;
    for (std::int64_t i = 0; i < count; ++i) to[i] *= label[i] == ignored ? 0 : 1;
  }
  if (loss.class_weights.empty()) return;
  double by_class[kMostTileRows];
  read_class_weights(by_class, label, first_row, count);
  for (std::int64_t i = 0; i < count; ++i) to[i] = product_or_nan(to[i], by_class[i]);
}

Unbounded RowJob::exact_weight(std::int64_t row, Fault& fault) const {
  double staged = 1, label = 0, by_class = 1;
  const double* given = fusedloss::read_weights(sample_weight, row_mask, &staged, row, 1);
  const double weight = given ? *given : 1;
  if (has_labels) labels.copy_to(&label, row, 1);
  if (has_labels && label == loss.ignored_label) {
    by_class = 0;
  } else if (weight != 0 && !loss.class_weights.empty()) {
    read_class_weights(&by_class, &label, row, 1);
  }
  if (weight >= 0 && std::isfinite(weight) && by_class >= 0) return Unbounded(weight) * by_class;
  fault.found = true;
  return 0.0;
}

Tally RowJob::weigh() const {
  static const int unit_loss = find_formula("One").index;
  const std::int64_t size = rows.size();
  const std::int64_t work = size * (has_labels || loss.class_weights.empty() ? 1 : classes);
  return tally_chunks(
      Chunks(size, 1, chunk_count(work)), threads_for(8.0 * work), kNoWorker,
      [&](int, std::int64_t begin, std::int64_t end) {
        const FloatMode mode;
        Tally tally;
        double weights[kMostTileRows];
        for (; begin < end; begin += kMostTileRows) {
          const std::size_t count = std::min<std::size_t>(kMostTileRows, end - begin);
          read_weights(weights, begin, count, 1);
          note_work(count);
          const double sum =
              target.pointwise[unit_loss]
                  .wide[0]({weights, weights, weights, nullptr, nullptr, nullptr, count, {}, 1, 1})
                  .sum;
          if (std::isfinite(sum)) {
            tally.weight.add(sum);
          } else {
            for (std::size_t i = 0; i < count; ++i)
              tally.weight.add(exact_weight(begin + i, tally.fault));
          }
        }
        return tally;
      });
}

Fault RowJob::check(std::int64_t row, const RowAccess& access) const {
  const RowFormulaEntry& formula = *loss.formula;
  const Interval domain = formula.takes_probabilities ? Interval{0, 1} : Interval{};
  const Interval of_targets = formula.takes_logits ? Interval{} : Interval{0, 1};
  Fault fault;
  fault.found = has_labels && !is_class(access.label);
  double scores[kPiece], masses[kPiece], peak = kMinusInfinity, total = 0, mass = 0;
  double target_peak = kMinusInfinity;
  for (std::int64_t first = 0; first < classes; first += kPiece) {
    const std::int64_t count = std::min(kPiece, classes - first);
    access.read(first, count, scores, masses);
    for (std::int64_t k = 0; k < count; ++k) {
      if (!domain.holds(scores[k]))
        return {true, rows.c_index(row) * classes + first + k, scores[k]};
      peak = std::max(peak, scores[k]);
      total += scores[k];
      if (has_labels) continue;
      fault.found |=
          formula.needs_one_hot ? masses[k] != 0 && masses[k] != 1 : !of_targets.holds(masses[k]);
      target_peak = std::max(target_peak, masses[k]);
      mass += masses[k];
    }
  }
  if (formula.takes_probabilities ? !is_about_one(total) : peak == kMinusInfinity)
    return {true, rows.c_index(row) * classes, total, true};
  fault.found |=
      formula.takes_logits ? target_peak == kMinusInfinity : !has_labels && !is_about_one(mass);
  return fault;
}

void RowJob::rescue(std::int64_t row, Tally& tally) const {
  const FloatMode mode;
  const JobRow access(*this, row);
  const Unbounded weight = exact_weight(row, tally.fault) * scaling.weight_scale;
  double value = 0;
  if (weight > 0.0) {
    tally.fault.add(check(row, access));
    if (tally.fault.found) return;
    const Unbounded weighted =
        loss.formula->unbounded(parameters, access, weight * scaling.factor) * weight;
    tally.loss.add(weighted);
    value = double(weighted);
  } else {
    const double zeros[kPiece] = {};
    for (std::int64_t first = 0; grad && first < classes; first += kPiece)
      access.write(first, std::min(kPiece, classes - first), zeros, zeros);
  }
  if (values) values.copy_from(&value, row, 1);
}

}  // namespace fusedloss
