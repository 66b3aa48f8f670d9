#include "ops/pointwise.hpp"

#include <string>
#include <utility>

#include "bindings/call.hpp"

namespace fusedloss {
namespace {

using Two = std::pair<double, double>;

PointwiseLoss make_loss(const std::string& name, Two parameters, Two targets, Two predictions) {
  return {name,
          {parameters.first, parameters.second},
          {targets.first, targets.second},
          {predictions.first, predictions.second}};
}

py::object evaluate(const PointwiseLoss& loss, int order, py::handle y, py::handle z,
                    py::handle weight, py::handle reduction, py::handle out, py::handle masks) {
  Call call;
  const Arrays& arrays = call.arrays;
  if (!call.take(order, y, z, weight, reduction, out, masks) ||
      !has_same_shape(arrays.y.values, arrays.z.values) ||
      !is_leading_part(arrays.weight.values, arrays.z.values) ||
      (arrays.values && !has_same_shape(arrays.values, arrays.z.values)) ||
      (loss.is_root_of_mean && call.reduction != Reduction::kMean)) {
    return py::none();
  }
  const Traversal traversal(arrays.z.values);
  call.allocate(traversal, traversal, loss.is_single(arrays.y.values.dtype, arrays.z.values.dtype));
  return call.finish([&] { return loss.evaluate(arrays, traversal, call.reduction); });
}

}  // namespace

void register_pointwise(py::module_& module) {
  py::class_<PointwiseLoss>(module, "PointwiseLoss")
      .def(py::init(&make_loss))
      .def("evaluate", evaluate);
}

}  // namespace fusedloss
