#include "bindings/bindings.hpp"

PYBIND11_MODULE(_core, module) {
  module.doc() = "The private kernels of fusedloss.";
  fusedloss::register_runtime(module);
  fusedloss::register_outputs(module);
  fusedloss::register_calls(module);
  fusedloss::register_pointwise(module);
  fusedloss::register_multiclass(module);
  fusedloss::register_evaluation(module);
  fusedloss::register_reports(module);
  fusedloss::register_keys(module);
  fusedloss::register_linear(module);
  fusedloss::register_counts(module);
  fusedloss::register_criteria(module);
  fusedloss::register_boosting(module);
}
