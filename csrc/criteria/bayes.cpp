#include "criteria/bayes.hpp"

#include <atomic>
#include <cmath>

#include "runtime/buffer.hpp"
#include "runtime/float_mode.hpp"
#include "runtime/threads.hpp"

namespace fusedloss {
namespace {

constexpr std::int64_t kBlock = 256;
// A class that is possible at all still breaks a tie.
constexpr double kLeastLog = -600;

// True if `run(begin, end)` is for every range.
template <class Run> bool all_ranges(std::int64_t rows, double work_per_row, const Run& run) {
  std::atomic<bool> is_valid{true};
  run_ranges(rows, threads_for(rows * work_per_row), [&](std::int64_t begin, std::int64_t end) {
    const FloatMode mode;
    if (!run(begin, end)) is_valid = false;
  });
  return is_valid;
}

}  // namespace

double* log_shares(const double* mass, std::int64_t step, const std::vector<std::int64_t>& chosen,
                   double smoothing, double* to) {
  const FloatMode mode;
  Pair<double> sum{0, 0};
  for (const std::int64_t i : chosen) accumulate(sum, mass[i * step] + smoothing);
  for (const std::int64_t i : chosen)
    *to++ = std::log((mass[i * step] + smoothing) / sum.rounded());
  note_work(chosen.size());
  return to;
}

void categorical_joint(const std::vector<Key>& features,
                       const std::vector<std::vector<double>>& tables, const double* prior,
                       std::int64_t classes, double* joint) {
  std::vector<KeyReader> readers;
  for (const Key& key : features) readers.emplace_back(key, current_target());
  const std::size_t columns = features.size();
  all_ranges(features[0].values.size(), 4.0 * columns * classes,
             [&](std::int64_t begin, std::int64_t end) {
               std::vector<std::int32_t> ranks(columns * kBlock);
               std::vector<const double*> terms(columns);
               for (; begin < end; begin += kBlock) {
                 const std::int64_t count = std::min(kBlock, end - begin);
                 for (std::size_t j = 0; j < columns; ++j)
                   readers[j].add_to(&ranks[j * kBlock], true, begin, count);
                 for (std::int64_t i = 0; i < count; ++i) {
                   if (i % 16 == 0) note_work(columns * classes);
                   for (std::size_t j = 0; j < columns; ++j)
                     terms[j] = tables[j].data() + ranks[j * kBlock + i] * classes;
                   for (std::int64_t k = 0; k < classes; ++k) {
                     double sum = prior[k];
                     for (const double* term : terms) sum += term[k];
                     joint[(begin + i) * classes + k] = sum;
                   }
                 }
               }
               return true;
             });
}

// A block is transposed, so that the loop over its rows vectorises.
bool gaussian_joint(const View& matrix, const double* means, const double* variances,
                    const double* log_prior, std::int64_t classes, double* joint) {
  const Target& target = current_target();
  const Source source({matrix, {}}, Traversal(matrix.leading(1)).with_next_axis(true), target);
  const std::int64_t columns = matrix.shape[1];
  const FloatMode mode;
  std::vector<double> scales(classes * columns), peaks(classes);
  for (std::int64_t k = 0; k < classes; ++k) {
    constexpr double kRootOfPi = 1.772453850905516;
    Pair<double> peak{log_prior[k], 0};
    for (std::int64_t j = k * columns; j < (k + 1) * columns; ++j) {
      if (!(variances[j] > 0)) continue;
      const double deviation = std::sqrt(2 * variances[j]);
      scales[j] = 1 / deviation;
      accumulate(peak, -std::log(kRootOfPi * deviation));
    }
    peaks[k] = std::isfinite(peak.high) ? peak.rounded() : peak.high;
    note_work(columns);
  }
  return all_ranges(
      matrix.shape[0], 2.0 * columns * classes, [&](std::int64_t begin, std::int64_t end) {
        constexpr std::int64_t kRows = 16, kStep = kRows + 8;
        const Buffer<double> staged(kRows * columns);
        std::vector<double> by_column(kStep * std::max<std::int64_t>(columns, 4));
        bool is_finite = true;
        for (; begin < end; begin += kRows) {
          const std::int64_t count = std::min(kRows, end - begin);
          const double* rows = source.read(staged.get(), begin * columns, count * columns);
          target.transposers.wide.to_columns(rows, {by_column.data(), kStep}, count, columns);
          note_work(columns * classes);
          for (std::int64_t k = 0; k < classes; ++k) {
            double sums[kRows] = {};
            for (std::int64_t j = 0; j < columns; ++j) {
              const double mean = means[k * columns + j], scale = scales[k * columns + j],
                           *x = &by_column[j * kStep];
#pragma GCC unroll 1
              for (std::int64_t i = 0; i < kRows; ++i) {
                const double distance = (x[i] - mean) * scale;
                sums[i] += distance * distance;
              }
            }
            for (std::int64_t i = 0; i < count; ++i) {
              joint[(begin + i) * classes + k] = peaks[k] - sums[i];
              if (k == 0 && !std::isfinite(sums[i]))
                is_finite &= std::all_of(rows + i * columns, rows + (i + 1) * columns,
                                         [](double x) { return std::isfinite(x); });
            }
          }
        }
        return is_finite;
      });
}

bool least_risk(const double* joint, std::int64_t rows, std::int64_t classes, const double* costs,
                std::int64_t actions, std::int64_t* decisions) {
  const auto is_finite = [](double x) { return std::isfinite(x); };
  if (costs && !std::all_of(costs, costs + classes * actions, is_finite)) return false;
  // Less each class's lowest cost, so that a likely class which ties cannot swamp one that decides.
  std::vector<double> regrets(classes * actions);
  for (std::int64_t k = 0; k < classes && costs; ++k) {
    const double *own = costs + k * actions, lowest = *std::min_element(own, own + actions);
    for (std::int64_t a = 0; a < actions; ++a) regrets[k * actions + a] = own[a] / 2 - lowest / 2;
  }
  return all_ranges(
      rows, (costs ? 30.0 + actions : 4.0) * classes, [&](std::int64_t begin, std::int64_t end) {
        std::vector<double> chances(costs ? classes : 0);
        const bool is_wide = classes * (1 + actions) > 4096;
        bool is_valid = true;
        for (; begin < end; ++begin) {
          if (begin % 64 == 0 || is_wide) note_work(classes * (1 + actions));
          const double* row = joint + begin * classes;
          double peak = row[0];
          std::int64_t best = 0;
          for (std::int64_t k = 0; k < classes; ++k) {
            is_valid &= row[k] == row[k];
            best += (k - best) * (row[k] > peak);
            peak = std::max(peak, row[k]);
          }
          is_valid &= std::isfinite(peak);
          for (std::int64_t k = 0; k < classes && costs; ++k)
            chances[k] = row[k] == -HUGE_VAL ? 0 : std::exp(std::max(row[k] - peak, kLeastLog));
          double least = HUGE_VAL;
          for (std::int64_t a = 0; a < actions && costs; ++a) {
            double risk = 0;
            for (std::int64_t k = 0; k < classes; ++k)
              risk += chances[k] * regrets[k * actions + a];
            best += (a - best) * (risk < least);
            least = std::min(least, risk);
          }
          decisions[begin] = best;
        }
        return is_valid;
      });
}

}  // namespace fusedloss
