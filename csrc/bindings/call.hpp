// The arguments of a loss as views, and its results as Python objects.
//
// A loss is first called with whatever its user passed, and declines unless all of it is plain:
// exact ndarrays of the right shapes, not empty, that do not overlap. Python then checks and
// converts the arguments, and calls again with `masks` set.
#pragma once

#include <pybind11/numpy.h>

#include "bindings/bindings.hpp"
#include "bindings/views.hpp"
#include "ops/any_loss.hpp"

namespace fusedloss {

class Call {
 public:
  Arrays arrays;
  Reduction reduction = Reduction::kMean;

  // The arguments are order, y, z, weight, reduction, out and masks. False if they are not plain.
  static constexpr Py_ssize_t kArgumentCount = 7;
  bool take(PyObject* const* arguments);

  // Whether the weights, masks and array of values suit losses and targets of these shapes.
  bool fits(const View& losses, const View& targets) const;

  // Makes the outputs that the caller did not give. `losses` is the traversal of the loss array.
  void allocate(const Traversal& predictions, const Traversal& losses, bool single);

  // Runs without the GIL, unless that would take longer than the work.
  template <class Run> py::object finish(const Run& run) {
    if (arrays.z.values.size() < kSizeThatReleasesGil) return results(run());
    Outcome outcome;
    {
      const py::gil_scoped_release release;
      outcome = run();
    }
    return results(outcome);
  }

 private:
  static constexpr std::int64_t kSizeThatReleasesGil = 4096;

  bool take_output(int slot, py::handle given, bool is_checked);
  py::object results(const Outcome& outcome);
  View& output_view(int slot) {
    return slot == 0 ? arrays.values : slot == 1 ? arrays.grad : arrays.hess;
  }

  int order_ = 0;
  py::object outputs_[3];  // values, gradient, Hessian
};

inline constexpr char kLossCapsule[] = "loss";

// The loss of a function that `make_kernel` made. It lives as long as that function.
inline const AnyLoss& loss_of(py::handle kernel) {
  require(PyCFunction_Check(kernel.ptr()) &&
          PyCapsule_IsValid(PyCFunction_GET_SELF(kernel.ptr()), kLossCapsule));
  return *static_cast<const AnyLoss*>(
      PyCapsule_GetPointer(PyCFunction_GET_SELF(kernel.ptr()), kLossCapsule));
}

// Raises InvalidInput, with the index and value of the bad prediction.
[[noreturn]] void raise_fault(const Fault& fault);

// A Python function of a Call's arguments, which owns `loss`. It is a bare CPython function because
// pybind11's dispatcher would add a fifth to the time of a call on 1,000 elements.
template <class Loss, py::object (*evaluate)(const Loss&, Call&)>
py::object make_kernel(Loss loss) {
  const auto call_loss =
      +[](PyObject* self, PyObject* const* arguments, Py_ssize_t count) -> PyObject* {
    try {
      if (count != Call::kArgumentCount) throw py::type_error("a kernel takes 7 arguments");
      Call call;
      if (!call.take(arguments)) Py_RETURN_NONE;
      return evaluate(std::get<Loss>(
                          *static_cast<const AnyLoss*>(PyCapsule_GetPointer(self, kLossCapsule))),
                      call)
          .release()
          .ptr();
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
  PyObject* kernel = PyCFunction_New(&method, owner.ptr());
  if (!kernel) throw py::error_already_set();
  return py::reinterpret_steal<py::object>(kernel);
}

}  // namespace fusedloss
