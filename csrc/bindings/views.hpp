// NumPy arrays as views.
#pragma once

#include <pybind11/numpy.h>

#include "arrays/view.hpp"
#include "bindings/bindings.hpp"

namespace fusedloss {

// False unless the object is an exact ndarray of numbers. `is_checked` says that Python made it.
bool take_view(py::handle object, bool is_checked, View& view);

// For arguments that Python has checked: an array, and an array or an `Input`. None gives an absent
// view.
View view_of(py::handle array, int rank = -1);
MaskedView view_of_input(py::handle input);

// Guards memory against a caller that skipped those checks.
inline void require(bool condition) {
  if (!condition) throw py::value_error("the arrays do not fit each other");
}

inline bool is_leading_part(const View& part, const View& whole) {
  return part.rank <= whole.rank && std::equal(part.shape, part.shape + part.rank, whole.shape);
}

inline bool has_same_shape(const View& a, const View& b) {
  return a.rank == b.rank && is_leading_part(a, b);
}

}  // namespace fusedloss
