// Each area of the extension module registers itself.
#pragma once

#include <pybind11/pybind11.h>

namespace fusedloss {

namespace py = pybind11;

// A new reference from Python's C API, or else its error.
inline py::object checked(PyObject* result) {
  if (!result) throw py::error_already_set();
  return py::reinterpret_steal<py::object>(result);
}

void register_runtime(py::module_& module);
void register_outputs(py::module_& module);
void register_calls(py::module_& module);
void register_pointwise(py::module_& module);
void register_multiclass(py::module_& module);
void register_evaluation(py::module_& module);
void register_reports(py::module_& module);
void register_keys(py::module_& module);
void register_linear(py::module_& module);
void register_counts(py::module_& module);
void register_criteria(py::module_& module);
void register_boosting(py::module_& module);

}  // namespace fusedloss
