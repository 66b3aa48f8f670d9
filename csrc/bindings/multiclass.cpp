#include "ops/multiclass.hpp"

#include <pybind11/stl.h>

#include <array>
#include <string>

#include "bindings/call.hpp"

namespace fusedloss {
namespace {

template <bool ReportsSumGap> py::object evaluate_rows(const MulticlassLoss& loss, Call& call) {
  const Arrays& arrays = call.arrays;
  const View &y = arrays.y.values, &z = arrays.z.values;
  if (z.rank == 0) return py::none();
  const View losses = z.leading(z.rank - 1);
  const auto classes = std::size_t(z.shape[losses.rank]);
  const bool ignores_a_class =
      loss.ignored_label && Interval{0, classes - 1.0}.holds(*loss.ignored_label);
  if (classes == 0 || !(has_same_shape(y, losses) || (has_same_shape(y, z) && !ignores_a_class)) ||
      !call.fits(losses, losses) ||
      !(loss.class_weights.empty() || loss.class_weights.size() == classes)) {
    return py::none();
  }
  const Traversal rows(losses);
  call.allocate(Traversal(z), rows, MulticlassLoss::is_single(y, z));
  double sum_gap = 0;
  py::object results = call.finish([&] {
    const Outcome outcome = loss.evaluate(arrays, rows, call.reduction);
    sum_gap = outcome.largest_sum_gap;
    return outcome;
  });
  if constexpr (ReportsSumGap) return py::make_tuple(results, sum_gap);
  return results;
}

py::object multiclass_kernel(const std::string& name, double parameter,
                             std::vector<double> class_weights, std::optional<double> ignored_label,
                             bool reports_sum_gap, std::array<double, 3> shaping) {
  MulticlassLoss loss{&find_row_formula(name),
                      parameter,
                      std::move(class_weights),
                      ignored_label,
                      {shaping[0], shaping[1], shaping[2]}};
  return reports_sum_gap ? make_kernel<MulticlassLoss, evaluate_rows<true>>(std::move(loss))
                         : make_kernel<MulticlassLoss, evaluate_rows<false>>(std::move(loss));
}

}  // namespace

void register_multiclass(py::module_& module) {
  module.def("multiclass_kernel", multiclass_kernel);
}

}  // namespace fusedloss
