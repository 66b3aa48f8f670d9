#include "ops/multiclass.hpp"

#include <pybind11/stl.h>

#include <string>

#include "bindings/call.hpp"

namespace fusedloss {
namespace {

bool rows_fit(const MulticlassLoss& loss, const Call& call) {
  const View &y = call.arrays.y.values, &z = call.arrays.z.values;
  if (z.rank == 0) return false;
  const View losses = z.leading(z.rank - 1);
  const auto classes = std::size_t(z.shape[losses.rank]);
  const bool ignores_a_class =
      loss.ignored_label && Interval{0, classes - 1.0}.holds(*loss.ignored_label);
  const bool has_labels = has_same_shape(y, losses) && !loss.formula->takes_logits;
  return classes > 0 && (has_labels || (has_same_shape(y, z) && !ignores_a_class)) &&
         call.fits(losses, losses) &&
         (loss.class_weights.empty() || loss.class_weights.size() == classes) &&
         (!loss.formula->has_factors || loss.wide_factors.size() == classes);
}

template <bool ReportsSumGap> py::object evaluate_rows(const MulticlassLoss& loss, Call& call) {
  const Arrays& arrays = call.arrays;
  const View &y = arrays.y.values, &z = arrays.z.values;
  const Traversal rows(z.leading(z.rank - 1));
  call.allocate(Traversal(z), rows, loss.is_single(y, z));
  double sum_gap = 0;
  py::object results = call.finish([&] {
    const Outcome outcome = loss.evaluate(arrays, rows, call.reduction);
    sum_gap = outcome.largest_sum_gap;
    return outcome;
  });
  if constexpr (ReportsSumGap) return py::make_tuple(results, sum_gap);
  return results;
}

// A kernel that allows any sum also returns the furthest that a row of probabilities is from 1.
py::object multiclass_kernel(
    const std::string& name, std::vector<double> parameters,
    const py::array_t<double, py::array::c_style | py::array::forcecast>& weights,
    std::optional<double> ignored_label, double slack, py::handle shaping) {
  MulticlassLoss loss{&find_row_formula(name),
                      std::move(parameters),
                      {weights.data(), weights.data() + weights.size()},
                      ignored_label,
                      slack,
                      take_shaping(shaping).value_or(Shaping())};
  check_parameter_count(*loss.formula, loss.parameters.size());
  if (loss.formula->has_factors) {
    loss.wide_factors.swap(loss.class_weights);
    loss.single_factors.assign(loss.wide_factors.begin(), loss.wide_factors.end());
  }
  return std::isinf(slack)
             ? make_kernel<MulticlassLoss, rows_fit, evaluate_rows<true>>(std::move(loss))
             : make_kernel<MulticlassLoss, rows_fit, evaluate_rows<false>>(std::move(loss));
}

}  // namespace

void register_multiclass(py::module_& module) {
  module.def("multiclass_kernel", multiclass_kernel);
}

}  // namespace fusedloss
