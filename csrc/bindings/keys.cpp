#include "keys/factorize.hpp"

#include "arrays/ends.hpp"
#include "bindings/gil.hpp"
#include "bindings/outputs.hpp"
#include "bindings/views.hpp"
#include "keys/arrow_stream.hpp"
#include "keys/key.hpp"
#include "keys/range.hpp"

namespace fusedloss {
namespace {

std::pair<py::array, std::vector<Distinct>> codes_of(const std::vector<Stretch>& column) {
  std::int64_t rows = 0;
  for (const Stretch& stretch : column) rows += stretch.count;
  auto codes = new_array<std::int32_t>({rows});
  std::int32_t* data = codes.mutable_data();
  return {std::move(codes), without_gil([&] { return factorize(column, data); })};
}

// Returns the codes, and the first row of each.
py::tuple factorize_array(const py::array& items) {
  require(items.ndim() == 1);
  const auto [codes, distinct] =
      codes_of({{Stretch::kFixedWidth, items.size(), static_cast<const char*>(items.data()),
                 items.strides(0), items.itemsize(), nullptr, nullptr, 0}});
  py::array_t<std::int64_t> first_rows(distinct.size());
  std::transform(distinct.begin(), distinct.end(), first_rows.mutable_data(),
                 [](const Distinct& item) { return item.first_row; });
  return py::make_tuple(codes, first_rows);
}

// Returns the codes, the strings in order, and the rank of each code.
py::tuple factorize_strings(const py::capsule& stream) {
  void* pointer = PyCapsule_GetPointer(stream.ptr(), "arrow_array_stream");
  if (!pointer) throw py::error_already_set();
  arrow::Column source(static_cast<arrow::Stream*>(pointer));
  const std::string format = source.format();
  require(format == "u" || format == "U" || format == "vu");
  const auto [layout, size] = format == "u"   ? std::pair(Stretch::kOffsets32, 4)
                              : format == "U" ? std::pair(Stretch::kOffsets64, 8)
                                              : std::pair(Stretch::kStringViews, 16);
  std::vector<Stretch> column;
  while (const arrow::Array* array = source.next()) {
    if (array->length == 0) continue;
    const char* present = array->null_count == 0 ? nullptr : array->buffers[0];
    column.push_back({layout, array->length, array->buffers[1] + array->offset * size, 0, 0,
                      array->buffers + 2, reinterpret_cast<const std::uint8_t*>(present),
                      array->offset});
  }
  const auto found = codes_of(column);
  const std::vector<Distinct>& distinct = found.second;
  py::list strings(distinct.size());
  py::array_t<std::int32_t> ranks(distinct.size());
  std::int32_t rank = 0, *rank_of = ranks.mutable_data();
  for (const std::int32_t code : without_gil([&] { return sorted_codes(distinct); })) {
    if (rank % 4096 == 0 && PyErr_CheckSignals() != 0) throw py::error_already_set();
    const Distinct& item = distinct[code];
    strings[rank] = py::str(item.length ? item.bytes : "", item.length);
    rank_of[code] = rank++;
  }
  return py::make_tuple(found.first, strings, ranks);
}

std::pair<double, double> ends_of(py::handle array) {
  const View view = view_of(array);
  require(bool(view));
  return run_sized(view.size(), [&] { return find_ends(view); });
}

// Returns the lowest and the number of ranks, or None.
py::object own_range(py::handle array, std::int64_t most_ranks) {
  const View view = view_of(array);
  require(view && view.dtype <= kUint64 && view.size() > 0);
  const auto range = run_sized(view.size(), [&] { return range_of(view, most_ranks); });
  if (!range) return py::none();
  return py::make_tuple(range->lowest, range->size);
}

}  // namespace

void register_keys(py::module_& module) {
  py::register_exception<KeyOutOfRange>(module, "KeyOutOfRange", PyExc_ValueError);
  module.def("ends_of", ends_of);
  module.def("range_of", own_range);
  module.def("factorize_array", factorize_array);
  module.def("factorize_strings", factorize_strings);
}

}  // namespace fusedloss
