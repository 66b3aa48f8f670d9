#include "bindings/call.hpp"

#include <algorithm>
#include <utility>

#include "bindings/outputs.hpp"

namespace fusedloss {
namespace {

// They live as long as the process.
py::handle invalid_input_type, read_method, refuse_method, mean_name;
const PyTypeObject* input_type = nullptr;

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

// From an array, or an `Input` without a mask.
bool take_unmasked(py::handle given, View& view) {
  if (Py_TYPE(given.ptr()) != input_type) return take_view(given, false, view);
  return PyTuple_GET_ITEM(given.ptr(), 2) == Py_None &&
         take_view(PyTuple_GET_ITEM(given.ptr(), 1), true, view);
}

bool take_reduction(py::handle name, Reduction& reduction) {
  reduction = Reduction::kMean;
  if (name.is(mean_name)) return true;
  if (!PyUnicode_Check(name.ptr())) return false;
  for (const auto& [text, value] : {std::pair{"mean", Reduction::kMean},
                                    {"sum", Reduction::kSum},
                                    {"none", Reduction::kNone}}) {
    reduction = value;
    if (PyUnicode_CompareWithASCIIString(name.ptr(), text) == 0) return true;
  }
  return false;
}

}  // namespace

Call::Call(PyObject* const* arguments)
    : order_(PyLong_AsLong(arguments[0])),
      y_(arguments[1]),
      z_(arguments[2]),
      weight_(arguments[3]),
      reduction_name_(arguments[4]),
      out_(arguments[5]),
      loss_(arguments[6]) {
  if (order_ == -1 && PyErr_Occurred()) throw py::error_already_set();
  require(order_ >= 0 && order_ <= 2);
}

bool Call::take_plain() {
  if (!take_reduction(reduction_name_, reduction) || !take_unmasked(y_, arrays.y.values) ||
      !take_unmasked(z_, arrays.z.values) || arrays.z.values.size() == 0 ||
      !(weight_.is_none() || take_unmasked(weight_, arrays.weight.values))) {
    return false;
  }
  if (out_.is_none()) return true;
  if (order_ == 0) return reduction == Reduction::kNone && take_plain_output(0, out_);
  if (order_ == 1) return take_plain_output(1, out_);
  return PyTuple_CheckExact(out_.ptr()) && PyTuple_GET_SIZE(out_.ptr()) == 2 &&
         take_plain_output(1, PyTuple_GET_ITEM(out_.ptr(), 0)) &&
         take_plain_output(2, PyTuple_GET_ITEM(out_.ptr(), 1));
}

bool Call::take_plain_output(int slot, py::handle given) {
  View& view = output_view(slot);
  if (!take_view(given, false, view) || (view.dtype != kFloat32 && view.dtype != kFloat64))
    return false;
  const auto array = py::reinterpret_borrow<py::array>(given);
  outputs_[slot] = array;
  const View& z = arrays.z.values;
  if (!array.writeable() || (slot > 0 && !has_same_shape(view, z))) return false;
  const bool is_z = view.data == z.data && view.dtype == z.dtype && view.strides == z.strides;
  return (array.flags() & (py::array::c_style | py::array::f_style)) &&
         (is_z || !may_overlap(view, z)) && !may_overlap(view, arrays.y.values) &&
         !may_overlap(view, arrays.weight.values) && (slot < 2 || !may_overlap(view, arrays.grad));
}

py::object Call::read() const {
  const py::int_ order(order_);
  return checked(PyObject_CallMethodObjArgs(loss_.ptr(), read_method.ptr(), order.ptr(), y_.ptr(),
                                            z_.ptr(), weight_.ptr(), reduction_name_.ptr(),
                                            out_.ptr(), nullptr));
}

void Call::take_checked() {
  if (loss_.is_none()) {
    require(out_.is_none() && take_reduction(reduction_name_, reduction));
    arrays = {view_of_input(y_), view_of_input(z_), view_of_input(weight_), {}, {}, {}};
    return;
  }
  read_ = read();
  const auto fields = read_.cast<py::tuple>();
  arrays = {
      view_of_input(fields[0]), view_of_input(fields[1]), view_of_input(fields[2]), {}, {}, {}};
  require(take_reduction(reduction_name_, reduction));
  // The results are the objects that the caller gave, though the kernel writes to views of them.
  const auto views = fields[3].cast<py::tuple>();
  for (std::size_t k = 0; k < views.size(); ++k) {
    const int slot = int(k) + (order_ > 0);
    require(slot <= order_);
    const py::object given = views[k];
    const bool is_scaled = PyTuple_Check(given.ptr());
    const View& view = output_view(slot) =
        view_of(is_scaled ? py::object(given[py::int_(0)]) : given);
    if (is_scaled) {
      const View& factors = arrays.grad_factors = view_of(given[py::int_(1)]);
      require(slot == 1 && factors && is_leading_part(factors, view));
    }
    require(view.dtype == kFloat32 || view.dtype == kFloat64 ||
            (is_scaled && is_single_or_half(view.dtype)));
    require(slot == 0 || has_same_shape(view, arrays.z.values));
    outputs_[slot] = order_ < 2 ? py::reinterpret_borrow<py::object>(out_) : out_[py::int_(k)];
  }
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
    outputs_[slot] = slot == 0 ? new_floats(z, losses, single)
                               : new_floats(z, predictions, is_single_or_half(z.dtype));
    take_view(outputs_[slot], true, output_view(slot));
  }
}

void raise_fault() {
  py::set_error(invalid_input_type, py::none());
  throw py::error_already_set();
}

// The loss words the error, from the arguments and what is known of a bad prediction.
void Call::refuse(const Fault& fault) {
  if (loss_.is_none()) raise_fault();
  py::object prediction = py::none();
  if (fault.prediction_index >= 0)
    prediction = py::make_tuple(fault.prediction_index, fault.prediction, fault.is_of_row);
  if (!read_) read_ = read();
  loss_.attr(refuse_method)(read_, prediction);
  raise_fault();
}

py::object Call::results(const Outcome& outcome) {
  if (outcome.fault.found) refuse(outcome.fault);
  if (reduction != Reduction::kNone) outputs_[0] = py::float_(outcome.value);
  if (order_ == 0) return outputs_[0];
  return checked(PyTuple_Pack(order_ + 1, outputs_[0].ptr(), outputs_[1].ptr(), outputs_[2].ptr()));
}

void register_calls(py::module_& module) {
  invalid_input_type = py::exception<Fault>(module, "InvalidInput", PyExc_ValueError).release();
  read_method = PyUnicode_InternFromString("_read");
  refuse_method = PyUnicode_InternFromString("_refuse");
  mean_name = PyUnicode_InternFromString("mean");
  module.def("set_input_type", [](py::type type) {
    input_type = reinterpret_cast<PyTypeObject*>(type.release().ptr());
  });
}

}  // namespace fusedloss
