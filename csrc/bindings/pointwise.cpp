#include "ops/pointwise.hpp"

#include <string>
#include <utility>

#include "bindings/call.hpp"

namespace fusedloss {
namespace {

py::object evaluate(const PointwiseLoss& loss, Call& call) {
  const Arrays& arrays = call.arrays;
  const View& z = arrays.z.values;
  if (!has_same_shape(arrays.y.values, z) || !call.fits(z) ||
      (loss.is_root_of_mean && call.reduction != Reduction::kMean)) {
    return py::none();
  }
  const Traversal traversal(z);
  call.allocate(traversal, traversal, loss.is_single(arrays.y.values.dtype, z.dtype));
  return call.finish([&] { return loss.evaluate(arrays, traversal, call.reduction); });
}

using Two = std::pair<double, double>;

py::object pointwise_kernel(const std::string& name, Two parameters, Two targets, Two predictions) {
  return make_kernel<PointwiseLoss, evaluate>({name,
                                               {parameters.first, parameters.second},
                                               {targets.first, targets.second},
                                               {predictions.first, predictions.second}});
}

}  // namespace

void register_pointwise(py::module_& module) { module.def("pointwise_kernel", pointwise_kernel); }

}  // namespace fusedloss
