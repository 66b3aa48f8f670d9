#include "bindings/call.hpp"

#include <algorithm>
#include <utility>

namespace fusedloss {
namespace {

// It lives as long as the process.
py::handle invalid_input_type;

std::pair<const char*, const char*> bounds(const View& view) {
  const char *low = view.data, *high = view.data + kItemSize[view.dtype];
  for (int axis = 0; axis < view.rank; ++axis) {
    (view.strides[axis] < 0 ? low : high) += view.strides[axis] * (view.shape[axis] - 1);
  }
  return {low, high};
}

bool may_overlap(const View& a, const View& b) {
  if (!a || !b) return false;
  const auto [a_low, a_high] = bounds(a);
  const auto [b_low, b_high] = bounds(b);
  return a_low < b_high && b_low < a_high;
}

bool take_reduction(py::handle name, Reduction& reduction) {
  if (!PyUnicode_Check(name.ptr())) return false;
  for (const auto& [text, value] : {std::pair{"mean", Reduction::kMean},
                                    {"sum", Reduction::kSum},
                                    {"none", Reduction::kNone}}) {
    reduction = value;
    if (PyUnicode_CompareWithASCIIString(name.ptr(), text) == 0) return true;
  }
  return false;
}

// py::array's constructors would allocate two vectors, a tenth of a small call's time.
py::object new_array(const View& like, const Traversal& traversal, bool single) {
  py::ssize_t strides[kMaxRank];
  traversal.dense_strides(single ? sizeof(float) : sizeof(double), strides);
  const auto& numpy = py::detail::npy_api::get();
  PyObject* array = numpy.PyArray_NewFromDescr_(
      numpy.PyArray_Type_,
      numpy.PyArray_DescrFromType_(single ? numpy.NPY_FLOAT_ : numpy.NPY_DOUBLE_), traversal.rank(),
      like.shape, strides, nullptr, 0, nullptr);
  if (!array) throw py::error_already_set();
  return py::reinterpret_steal<py::object>(array);
}

}  // namespace

bool Call::take(PyObject* const* arguments) {
  const long order = PyLong_AsLong(arguments[0]);
  if (order == -1 && PyErr_Occurred()) throw py::error_already_set();
  const py::handle y = arguments[1], z = arguments[2], weight = arguments[3];
  const py::handle reduction_name = arguments[4], out = arguments[5], masks = arguments[6];
  const bool is_checked = !masks.is_none();
  order_ = int(order);
  if (order < 0 || order > 2 || !take_reduction(reduction_name, reduction) ||
      !take_view(y, is_checked, arrays.y.values) || !take_view(z, is_checked, arrays.z.values) ||
      !(weight.is_none() || take_view(weight, is_checked, arrays.weight.values))) {
    return false;
  }
  if (is_checked) {
    const auto each = masks.cast<py::tuple>();
    if (!take_mask(each[0], arrays.y) || !take_mask(each[1], arrays.z) ||
        !take_mask(each[2], arrays.weight))
      return false;
  } else if (arrays.z.values.size() == 0) {
    return false;
  }
  if (out.is_none()) return true;
  if (order == 0) return reduction == Reduction::kNone && take_output(0, out, is_checked);
  if (order == 1) return take_output(1, out, is_checked);
  return PyTuple_CheckExact(out.ptr()) && PyTuple_GET_SIZE(out.ptr()) == 2 &&
         take_output(1, PyTuple_GET_ITEM(out.ptr(), 0), is_checked) &&
         take_output(2, PyTuple_GET_ITEM(out.ptr(), 1), is_checked);
}

bool Call::take_output(int slot, py::handle given, bool is_checked) {
  View& view = output_view(slot);
  if (!take_view(given, is_checked, view) || (view.dtype != kFloat32 && view.dtype != kFloat64))
    return false;
  const auto array = py::reinterpret_borrow<py::array>(given);
  outputs_[slot] = array;
  const View& z = arrays.z.values;
  if (!array.writeable() || (slot > 0 && !has_same_shape(view, z))) return false;
  if (is_checked) return true;
  const bool is_z = view.data == z.data && view.dtype == z.dtype && view.strides == z.strides;
  return (array.flags() & (py::array::c_style | py::array::f_style)) &&
         (is_z || !may_overlap(view, z)) && !may_overlap(view, arrays.y.values) &&
         !may_overlap(view, arrays.weight.values) && (slot < 2 || !may_overlap(view, arrays.grad));
}

bool Call::fits(const View& losses, const View& targets) const {
  const auto is_absent_or_like = [](const View& view, const View& model) {
    return !view || has_same_shape(view, model);
  };
  return is_leading_part(arrays.weight.values, losses) &&
         is_absent_or_like(arrays.values, losses) && is_absent_or_like(arrays.y.mask, targets) &&
         is_absent_or_like(arrays.z.mask, arrays.z.values) &&
         is_absent_or_like(arrays.weight.mask, arrays.weight.values);
}

void Call::allocate(const Traversal& predictions, const Traversal& losses, bool single) {
  const View& z = arrays.z.values;
  for (int slot = reduction == Reduction::kNone ? 0 : 1; slot <= order_; ++slot) {
    if (outputs_[slot]) continue;
    outputs_[slot] = slot == 0 ? new_array(z, losses, single)
                               : new_array(z, predictions, is_single_or_half(z.dtype));
    take_view(outputs_[slot], true, output_view(slot));
  }
}

void raise_fault(const Fault& fault) {
  py::set_error(invalid_input_type, py::make_tuple(fault.prediction_index, fault.prediction));
  throw py::error_already_set();
}

py::object Call::results(const Outcome& outcome) {
  if (outcome.fault.found) raise_fault(outcome.fault);
  if (reduction != Reduction::kNone) outputs_[0] = py::float_(outcome.value);
  if (order_ == 0) return outputs_[0];
  if (order_ == 1) return py::make_tuple(outputs_[0], outputs_[1]);
  return py::make_tuple(outputs_[0], outputs_[1], outputs_[2]);
}

void register_calls(py::module_& module) {
  invalid_input_type = py::exception<Fault>(module, "InvalidInput", PyExc_ValueError).release();
}

}  // namespace fusedloss
