// New arrays for results. They are ordinary arrays that own their data, which for a large one is a
// reusable block. NumPy gives that back through the array's memory handler (NEP 49).
#pragma once

#include <pybind11/numpy.h>

#include <initializer_list>

#include "arrays/view.hpp"
#include "bindings/bindings.hpp"

namespace fusedloss {

// `type` is one of NumPy's type numbers. Without strides, the order is C's.
py::object new_array(int type, std::size_t bytes, int rank, const py::ssize_t* shape,
                     const py::ssize_t* strides);

template <class T> py::array_t<T> new_array(std::initializer_list<py::ssize_t> shape) {
  std::size_t bytes = sizeof(T);
  for (const py::ssize_t extent : shape) bytes *= extent;
  py::object array = new_array(py::detail::npy_format_descriptor<T>::value, bytes,
                               int(shape.size()), shape.begin(), nullptr);
  return py::reinterpret_steal<py::array_t<T>>(array.release());
}

// Of float32 or float64, shaped like the leading axes of `like` that the traversal visits in order.
py::object new_floats(const View& like, const Traversal& traversal, bool single);

}  // namespace fusedloss
