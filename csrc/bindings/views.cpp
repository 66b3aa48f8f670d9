#include "bindings/views.hpp"

namespace fusedloss {
namespace {

// Python passes bfloat16 as a record of two bytes, which no user's array may be taken for.
Dtype dtype_of(const py::dtype& dtype, bool is_checked) {
  const auto size = dtype.itemsize();
  const int width = size == 1 ? 0 : size == 2 ? 1 : size == 4 ? 2 : 3;
  switch (dtype.char_()) {
    case '?':
      return kBool;
    case 'e':
      return kFloat16;
    case 'f':
      return kFloat32;
    case 'd':
      return kFloat64;
    case 'g':
      return kLongDouble;
  }
  if (dtype.kind() == 'i') return Dtype(kInt8 + width);
  if (dtype.kind() == 'u') return Dtype(kUint8 + width);
  return is_checked && dtype.kind() == 'V' && size == 2 ? kBfloat16 : kDtypeCount;
}

}  // namespace

bool take_view(py::handle object, bool is_checked, View& view) {
  if (Py_TYPE(object.ptr()) != py::detail::npy_api::get().PyArray_Type_) return false;
  const auto array = py::reinterpret_borrow<py::array>(object);
  const py::dtype dtype = array.dtype();
  constexpr int kFirstUserType = 256;
  if (dtype.num() >= kFirstUserType) return false;
  view = {static_cast<char*>(const_cast<void*>(array.data())),
          dtype_of(dtype, is_checked),
          dtype.byteorder() == (PY_LITTLE_ENDIAN ? '>' : '<'),
          int(array.ndim()),
          array.shape(),
          array.strides()};
  return view.dtype != kDtypeCount;
}

View view_of(py::handle array, int rank) {
  View view;
  if (!array.is_none() && !(take_view(array, true, view) && (rank < 0 || view.rank == rank)))
    throw py::type_error("expected a plain array of another rank or type");
  return view;
}

MaskedView view_of_input(py::handle input) {
  if (!PyTuple_Check(input.ptr())) return {view_of(input), {}};
  const auto fields = py::reinterpret_borrow<py::tuple>(input);
  const MaskedView view{view_of(fields[1]), view_of(fields[2])};
  require(!view.mask || (view.mask.dtype == kBool && is_leading_part(view.mask, view.values)));
  return view;
}

}  // namespace fusedloss
