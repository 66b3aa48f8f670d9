#include "ops/column_means.hpp"

#include "ops/reduction.hpp"
#include "runtime/float_mode.hpp"

namespace fusedloss {
namespace {

// Adds up whole rows. Short rows go side by side into lanes, and every few additions to a lane are
// folded into a compensated sum.
class ColumnSums {
 public:
  explicit ColumnSums(std::int64_t columns)
      : columns_(columns), lanes_(rows_abreast(columns) * columns), totals_(columns, {0, 0}) {}

  static std::int64_t rows_abreast(std::int64_t columns) { return (64 + columns - 1) / columns; }

  void add(const double* __restrict values, std::int64_t count) {
    const std::int64_t width = lanes_.size();
    double* lanes = lanes_.data();
    for (std::int64_t done = 0; done < count;) {
      const double* x = values + done;
      if (count - done >= 4 * width) {
        for (std::int64_t j = 0; j < width; ++j)
          lanes[j] += (x[j] + x[j + width]) + (x[j + 2 * width] + x[j + 3 * width]);
        done += 4 * width;
      } else {
        for (std::int64_t j = 0; j < std::min(width, count - done); ++j) lanes[j] += x[j];
        done += width;
      }
      if (++depth_ % kDeepest == 0) fold();
    }
  }

  void write(double* to) {
    fold();
    for (std::int64_t j = 0; j < columns_; ++j) to[j] = totals_[j].rounded();
  }

 private:
  static constexpr std::int64_t kDeepest = 32;

  void fold() {
    for (std::size_t first = 0; first < lanes_.size(); first += columns_) {
      for (std::int64_t j = 0; j < columns_; ++j) accumulate(totals_[j], lanes_[first + j]);
    }
    std::fill(lanes_.begin(), lanes_.end(), 0.0);
  }

  std::int64_t columns_, depth_ = 0;
  std::vector<double> lanes_;
  std::vector<Pair<double>> totals_;
};

// The means are of the formula itself, and their sums are in float64.
bool read_across(const PointwiseLoss& loss, const View& y, const View& z, const View& weight,
                 double* means) {
  const std::int64_t rows = z.shape[0], columns = z.shape[1];
  const bool single = loss.is_single(y.dtype, z.dtype);
  Unbounded total_weight = double(rows);
  if (weight) {
    const Tally tally = Pass({{}, {}, {weight, {}}, {}, {}, {}}, Traversal(weight), single).weigh();
    total_weight = tally.weight.value();
    if (!tally.is_valid() || total_weight.fraction() == 0) return false;
  }
  const Scaling scaling = mean_scaling(total_weight, rows);

  const std::int64_t abreast = ColumnSums::rows_abreast(columns);
  const std::int64_t height = std::max<std::int64_t>(2047 / (abreast * columns), 1) * abreast;
  const auto run = [&](std::int64_t begin, std::int64_t end, double* to) {
    const FloatMode own_mode;
    const Buffer<double> values(height * columns);
    ColumnSums sums(columns);
    Tally tally;
    for (; begin < end && tally.is_valid(); begin += height) {
      const std::ptrdiff_t shape[] = {std::min(height, end - begin), columns},
                           strides[] = {columns * 8, 8};
      const auto cut = [&](const View& view) {
        return MaskedView{view.rows_from(begin, shape), {}};
      };
      const View staged{reinterpret_cast<char*>(values.get()), kFloat64, false, 2, shape, strides};
      tally.add(Pass({cut(y), cut(z), cut(weight), staged, {}, {}}, Traversal(staged), single)
                    .run(loss.formula, scaling, Sums::kLoss, true));
      sums.add(values.get(), staged.size());
    }
    sums.write(to);
    return tally;
  };
  Tally tally;
  const Buffer<double> sums = sum_chunks(
      rows, height, columns, 2.0 * z.size() * (1 + loss.formula.entry->cost), run, tally);
  const double divisor = double(total_weight * scaling.weight_scale);
  for (std::int64_t j = 0; j < columns; ++j) means[j] = sums[j] / divisor;
  return tally.is_valid();
}

}  // namespace

bool column_means(const PointwiseLoss& loss, const View& y, const View& z, const View& weight,
                  double* means) {
  const FloatMode mode;
  const std::int64_t rows = z.shape[0], columns = z.shape[1];
  const bool has_long_columns = rows >= 256 && std::abs(z.strides[0]) <= std::abs(z.strides[1]);
  if (!has_long_columns && !read_across(loss, y, z, weight, means)) return false;
  // A column on its own has a range without limits. If it is long, it also shares itself out.
  std::atomic<bool> is_valid{true};
  const int threads = has_long_columns && rows < 1 << 15 ? threads_for(2.0 * z.size()) : 1;
  run_ranges(columns, threads, [&](std::int64_t first, std::int64_t last) {
    for (std::int64_t j = first; j < last; ++j) {
      const double size = has_long_columns ? NAN : std::abs(means[j]);
      if ((size > 0x1p-800 && size < 0x1p800) || (size == 0 && loss.is_additive())) {
        means[j] = cost_of_mean(loss.of_mean(), means[j]);
        continue;
      }
      const Outcome outcome =
          loss.evaluate({{y.column(j), {}}, {z.column(j), {}}, {weight, {}}, {}, {}, {}},
                        Traversal(z.leading(1)), Reduction::kMean);
      means[j] = outcome.value;
      if (outcome.fault.found) is_valid = false;
    }
  });
  return is_valid;
}

}  // namespace fusedloss
