#include "ops/pointwise.hpp"

#include <pybind11/stl.h>

#include <string>
#include <utility>

#include "bindings/arrays.hpp"
#include "bindings/call.hpp"
#include "ops/column_means.hpp"

namespace fusedloss {
namespace {

bool elements_fit(const PointwiseLoss& loss, const Call& call) {
  const View& z = call.arrays.z.values;
  const std::int64_t levels = loss.formula.levels.count();
  if (levels && (z.rank == 0 || z.shape[z.rank - 1] != levels)) return false;
  const View targets = z.leading(z.rank - (levels > 0 && !call.read_own_targets()));
  return call.targets_fit(targets) && call.fits(z, targets) &&
         (loss.is_additive() || call.reduction == Reduction::kMean);
}

py::object evaluate_elements(const PointwiseLoss& loss, Call& call) {
  const Arrays& arrays = call.arrays;
  const View& z = arrays.z.values;
  const Traversal traversal(z);
  call.allocate(traversal, traversal, loss.is_single(arrays.y.values.dtype, z.dtype));
  return call.finish([&] { return loss.evaluate(arrays, traversal, call.reduction); });
}

using Two = std::pair<double, double>;

py::object pointwise_kernel(const std::string& name, std::vector<double> parameters, Two targets,
                            Two predictions, const std::vector<double>& levels,
                            py::handle shaping) {
  return make_kernel<PointwiseLoss, elements_fit, evaluate_elements>(
      {name,
       std::move(parameters),
       take_shaping(shaping),
       {targets.first, targets.second},
       {predictions.first, predictions.second},
       levels});
}

py::object means_of_columns(py::handle kernel, py::handle targets, py::handle predictions,
                            py::handle weights) {
  const PointwiseLoss& loss = std::get<PointwiseLoss>(loss_of(kernel));
  const View y = view_of(targets, 2), z = view_of(predictions, 2), weight = view_of(weights, 1);
  require(z && z.size() > 0 && has_same_shape(y, z) && is_leading_part(weight, z));
  return computed_if_valid(1, z.shape[1],
                           [&](double* to) { return column_means(loss, y, z, weight, to); });
}

}  // namespace

void register_pointwise(py::module_& module) {
  module.def("pointwise_kernel", pointwise_kernel);
  module.def("column_means", means_of_columns);
}

}  // namespace fusedloss
