// The keys and weights of some rows. They are either what Python's readers made, or else a user's
// own arguments, of which only plain and valid ones are taken. Python then reads those that are
// not, and words any error.
#pragma once

#include <optional>

#include "bindings/arrays.hpp"
#include "keys/range.hpp"

namespace fusedloss {

// Whether float64 holds the squares and sums of these weights. That also makes them valid.
inline bool are_ordinary_weights(py::handle given, std::int64_t rows) {
  View view;
  if (!take_doubles(given, 1, view) || view.shape[0] != rows) return false;
  const auto [lowest, highest] = run_sized(rows, [&] { return find_ends(view); });
  return lowest >= 0 && highest > 1e-50 && highest < 1e40;
}

class Samples {
 public:
  std::vector<Key> keys;
  const double* weight = nullptr;
  std::int64_t rows = -1;

  explicit Samples(bool is_checked) : is_checked_(is_checked) {}

  bool take_key(py::handle given) {
    View column;
    if (!is_checked_) return take_view(given, false, column) && take_column(column);
    keys.push_back(fusedloss::take_key(given.cast<py::tuple>()));
    require(has_its_rows(keys.back().values));
    return true;
  }

  // From a list of keys, or a user's matrix.
  bool take_keys(py::handle given) {
    View table;
    if (is_checked_) {
      for (const py::handle key : given) take_key(key);
      return true;
    }
    if (!take_view(given, false, table) || table.rank != 2 || table.shape[1] == 0) return false;
    for (std::int64_t j = 0; j < table.shape[1]; ++j) {
      if (!take_column(table.column(j))) return false;
    }
    return true;
  }

  // After a key.
  bool take_weights(py::handle given) {
    if (!is_checked_ && !given.is_none() && !are_ordinary_weights(given, rows)) return false;
    weight = vector_of(given, rows);
    return true;
  }

  // Some of a key's ranks. A user's own integers get their labels back, as int64.
  py::array_t<std::int64_t> named(const Key& key, const std::vector<std::int64_t>& ranks) const {
    auto array = new_array<std::int64_t>({py::ssize_t(ranks.size())});
    std::transform(ranks.begin(), ranks.end(), array.mutable_data(),
                   [&](std::int64_t rank) { return is_checked_ ? rank : rank + key.range.lowest; });
    return array;
  }

 private:
  // Python does better past these: it guesses a range from a sample, and drops absent ranks.
  static constexpr std::int64_t kMostRows = 1 << 16, kMostRanks = 128;

  bool has_its_rows(const View& column) {
    if (column.rank != 1 || column.shape[0] == 0) return false;
    if (rows < 0) rows = column.shape[0];
    return column.shape[0] == rows;
  }

  bool take_column(const View& column) {
    if (column.dtype > kUint64 || !has_its_rows(column) || rows > kMostRows) return false;
    const std::optional<KeyRange> range = range_of(column, kMostRanks);
    if (range) keys.push_back({column, *range});
    return range.has_value();
  }

  bool is_checked_;
};

}  // namespace fusedloss
