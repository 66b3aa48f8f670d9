// Plain arrays and keys, as several bindings take and make them.
#pragma once

#include "bindings/call.hpp"
#include "bindings/gil.hpp"
#include "bindings/outputs.hpp"
#include "keys/key.hpp"

namespace fusedloss {

inline bool is_dense_doubles(py::handle array, const View& view) {
  const int wanted = py::array::c_style | py::detail::npy_api::NPY_ARRAY_ALIGNED_;
  return view.dtype == kFloat64 && !view.swapped &&
         (py::reinterpret_borrow<py::array>(array).flags() & wanted) == wanted;
}

// False unless it is a C-contiguous float64 array of that rank, and not empty.
inline bool take_doubles(py::handle given, int rank, View& view) {
  return take_view(given, false, view) && view.rank == rank && view.size() > 0 &&
         is_dense_doubles(given, view);
}

// The numbers of a C-contiguous float64 array, or null for None. A row count of -1 is filled in.
inline double* doubles_of(py::handle array, std::int64_t& rows, std::int64_t columns) {
  if (array.is_none()) return nullptr;
  const View view = view_of(array);
  if (rows < 0) rows = view.size() / columns;
  require(is_dense_doubles(array, view) && rows > 0 && view.size() == rows * columns);
  return reinterpret_cast<double*>(view.data);
}

inline double* vector_of(py::handle array, std::int64_t size) {
  std::int64_t rows = 1;
  return doubles_of(array, rows, size);
}

// Makes an array, and has `fill` set it without the GIL.
template <class Fill>
py::array_t<double> computed(std::int64_t rows, std::int64_t columns, const Fill& fill) {
  auto result = new_array<double>({rows, columns});
  double* data = result.mutable_data();
  without_gil([&] { fill(data); });
  return result;
}

// As `computed`, for a `fill` that returns false for bad input.
template <class Fill>
py::array_t<double> computed_if_valid(std::int64_t rows, std::int64_t columns, const Fill& fill) {
  bool is_valid;
  const auto result = computed(rows, columns, [&](double* to) { is_valid = fill(to); });
  if (!is_valid) raise_fault();
  return result;
}

using Indices = py::array_t<std::int64_t, py::array::c_style>;
using Ranks = py::array_t<std::int32_t, py::array::c_style>;

inline bool has_rows(const View& view, int rank, std::int64_t rows) {
  return view && view.rank == rank && view.shape[0] == rows;
}

// From the values, the lowest of them, their extent, the number of ranks, and the ranks or None.
inline Key take_key(const py::tuple& fields) {
  Key key{view_of(fields[0]),
          {fields[1].cast<std::int64_t>(), fields[2].cast<std::int32_t>(),
           fields[3].cast<std::int32_t>(), nullptr}};
  KeyRange& range = key.range;
  require(key.values && key.values.dtype <= kUint64 && range.extent > 0);
  if (fields[4].is_none()) {
    require(range.extent <= range.size);
    return key;
  }
  require(py::isinstance<Ranks>(fields[4]));
  const auto ranks = fields[4].cast<Ranks>();
  range.ranks = ranks.data();
  require(ranks.size() == range.extent &&
          std::all_of(range.ranks, range.ranks + range.extent,
                      [&](std::int32_t rank) { return rank >= 0 && rank < range.size; }));
  return key;
}

}  // namespace fusedloss
