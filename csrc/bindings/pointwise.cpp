#include "ops/pointwise.hpp"

#include <pybind11/stl.h>

#include <array>
#include <string>
#include <utility>

#include "bindings/arrays.hpp"
#include "bindings/call.hpp"
#include "ops/column_means.hpp"

namespace fusedloss {
namespace {

py::object evaluate_elements(const PointwiseLoss& loss, Call& call) {
  const Arrays& arrays = call.arrays;
  const View& z = arrays.z.values;
  const std::int64_t levels = loss.formula.levels.count();
  if (levels && (z.rank == 0 || z.shape[z.rank - 1] != levels)) return py::none();
  const View targets = z.leading(z.rank - (levels > 0));
  if (!has_same_shape(arrays.y.values, targets) || !call.fits(z, targets) ||
      (loss.is_root_of_mean && call.reduction != Reduction::kMean)) {
    return py::none();
  }
  const Traversal traversal(z);
  call.allocate(traversal, traversal, loss.is_single(arrays.y.values.dtype, z.dtype));
  return call.finish([&] { return loss.evaluate(arrays, traversal, call.reduction); });
}

using Two = std::pair<double, double>;

py::object pointwise_kernel(const std::string& name, Two parameters, Two targets, Two predictions,
                            const std::vector<double>& levels, std::array<double, 3> shaping) {
  return make_kernel<PointwiseLoss, evaluate_elements>(
      {name,
       {parameters.first, parameters.second, {shaping[0], shaping[1], shaping[2]}},
       {targets.first, targets.second},
       {predictions.first, predictions.second},
       levels});
}

// None for bad input.
py::object means_of_columns(py::handle kernel, py::handle targets, py::handle predictions,
                            py::handle weights) {
  const PointwiseLoss& loss = std::get<PointwiseLoss>(loss_of(kernel));
  const View y = view_of(targets, 2), z = view_of(predictions, 2), weight = view_of(weights, 1);
  require(z && z.size() > 0 && has_same_shape(y, z) && is_leading_part(weight, z));
  return if_computed(1, z.shape[1],
                     [&](double* to) { return column_means(loss, y, z, weight, to); });
}

}  // namespace

void register_pointwise(py::module_& module) {
  module.def("pointwise_kernel", pointwise_kernel);
  module.def("column_means", means_of_columns);
}

}  // namespace fusedloss
