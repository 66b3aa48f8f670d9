// The arguments of a loss as views, and its results as Python objects.
//
// A kernel is called with order, y, z, weight, reduction, out and a loss. It takes plain arguments
// as they are: exact ndarrays, or Inputs of them, of the right shapes, not empty, that do not
// overlap. For any others it asks the loss to `_read` them, and it has the loss `_refuse` bad
// values. Without a loss, they are arrays or Inputs that Python has checked, and the targets may be
// shared along the last axes.
#pragma once

#include <pybind11/numpy.h>

#include "bindings/bindings.hpp"
#include "bindings/gil.hpp"
#include "bindings/views.hpp"
#include "ops/any_loss.hpp"

namespace fusedloss {

class Call {
 public:
  Arrays arrays;
  Reduction reduction = Reduction::kMean;

  static constexpr Py_ssize_t kArgumentCount = 7;
  explicit Call(PyObject* const* arguments);

  // False if the arguments are not plain.
  bool take_plain();
  void take_checked();

  bool targets_fit(const View& targets) const {
    const View& y = arrays.y.values;
    return loss_.is_none() ? is_leading_part(y, targets) : has_same_shape(y, targets);
  }
  // Whether a loss has vouched for targets that are shaped like the predictions.
  bool read_own_targets() const {
    return read_ && has_same_shape(arrays.y.values, arrays.z.values);
  }
  // Whether the weights, masks and array of values suit losses and targets of these shapes.
  bool fits(const View& losses, const View& targets) const;

  // Makes the outputs that the caller did not give. `losses` is the traversal of the loss array.
  void allocate(const Traversal& predictions, const Traversal& losses, bool single);

  template <class Run> py::object finish(const Run& run) {
    return results(run_sized(arrays.z.values.size(), run));
  }

 private:
  bool take_plain_output(int slot, py::handle given);
  py::object read() const;
  [[noreturn]] void refuse(const Fault& fault);
  py::object results(const Outcome& outcome);
  View& output_view(int slot) {
    return slot == 0 ? arrays.values : slot == 1 ? arrays.grad : arrays.hess;
  }

  const long order_;
  const py::handle y_, z_, weight_, reduction_name_, out_, loss_;
  py::object read_;        // the Arguments that the loss made, if it was asked
  py::object outputs_[3];  // values, gradient, Hessian
};

// From a Shaping of Python's, or None.
inline std::optional<Shaping> take_shaping(py::handle given) {
  if (given.is_none()) return {};
  const auto [scale, floor, cap] = given.cast<std::tuple<double, double, double>>();
  return Shaping{scale, floor, cap};
}

inline constexpr char kLossCapsule[] = "loss";

// The loss of a function that `make_kernel` made. It lives as long as that function.
inline const AnyLoss& loss_of(py::handle kernel) {
  require(PyCFunction_Check(kernel.ptr()) &&
          PyCapsule_IsValid(PyCFunction_GET_SELF(kernel.ptr()), kLossCapsule));
  return *static_cast<const AnyLoss*>(
      PyCapsule_GetPointer(PyCFunction_GET_SELF(kernel.ptr()), kLossCapsule));
}

// Raises InvalidInput.
[[noreturn]] void raise_fault();

// A Python function of a Call's arguments, which owns `loss`. It is a bare CPython function because
// pybind11's dispatcher would add a fifth to the time of a call on 1,000 elements.
template <class Loss, bool (*fits)(const Loss&, const Call&),
          py::object (*evaluate)(const Loss&, Call&)>
py::object make_kernel(Loss loss) {
  const auto call_loss =
      +[](PyObject* self, PyObject* const* arguments, Py_ssize_t count) -> PyObject* {
    try {
      if (count != Call::kArgumentCount) throw py::type_error("a kernel takes 7 arguments");
      const Loss& own =
          std::get<Loss>(*static_cast<const AnyLoss*>(PyCapsule_GetPointer(self, kLossCapsule)));
      Call call(arguments);
      if (!call.take_plain() || !fits(own, call)) {
        call.take_checked();
        require(fits(own, call));
      }
      return evaluate(own, call).release().ptr();
    } catch (const std::exception&) {
      py::detail::try_translate_exceptions();
      return nullptr;
    }
  };
  static PyMethodDef method{"kernel",
                            reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(call_loss)),
                            METH_FASTCALL, nullptr};
  const py::capsule owner(new AnyLoss(std::in_place_type<Loss>, std::move(loss)), kLossCapsule,
                          [](void* owned) { delete static_cast<AnyLoss*>(owned); });
  return checked(PyCFunction_New(&method, owner.ptr()));
}

}  // namespace fusedloss
