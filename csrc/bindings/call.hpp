// The arguments of a loss as views, and its results as Python objects.
//
// A loss is first called with whatever its user passed, and declines unless all of it is plain:
// exact ndarrays of the right shapes that do not overlap. Python then checks and converts the
// arguments, and calls again with `masks` set.
#pragma once

#include <pybind11/numpy.h>

#include "bindings/bindings.hpp"
#include "ops/pointwise.hpp"

namespace fusedloss {

bool is_leading_part(const View& part, const View& whole);

inline bool has_same_shape(const View& a, const View& b) {
  return a.rank == b.rank && is_leading_part(a, b);
}

class Call {
 public:
  Arrays arrays;
  Reduction reduction = Reduction::kMean;

  // False if the arguments are not plain.
  bool take(int order, py::handle y, py::handle z, py::handle weight, py::handle reduction,
            py::handle out, py::handle masks);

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

}  // namespace fusedloss
