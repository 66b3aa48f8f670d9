#include <numeric>
#include <string>

#include "bindings/arrays.hpp"
#include "bindings/call.hpp"
#include "criteria/bayes.hpp"
#include "criteria/split.hpp"
#include "criteria/votes.hpp"

namespace fusedloss {
namespace {

View matrix_of(py::handle array) {
  const View matrix = view_of(array, 2);
  require(matrix && matrix.size() > 0);
  return matrix;
}

py::object gaussian(py::handle array, py::handle centres, py::handle spreads, py::handle priors) {
  const View matrix = matrix_of(array);
  const std::int64_t classes = view_of(priors, 1).size(), size = classes * matrix.shape[1];
  const double *means = vector_of(centres, size), *variances = vector_of(spreads, size),
               *prior = vector_of(priors, classes);
  require(means && variances && prior);
  return computed_if_valid(matrix.shape[0], classes, [&](double* to) {
    return gaussian_joint(matrix, means, variances, prior, classes, to);
  });
}

py::object shares(py::handle masses, double smoothing) {
  std::vector<std::int64_t> all(view_of(masses, 1).size());
  std::iota(all.begin(), all.end(), 0);
  const double* mass = vector_of(masses, all.size());
  require(mass);
  auto logs = new_array<double>({py::ssize_t(all.size())});
  log_shares(mass, 1, all, smoothing, logs.mutable_data());
  return logs;
}

// None unless the arrays are plain and valid.
py::object decisions(py::handle array, py::handle matrix) {
  View joint, costs;
  if (!take_doubles(array, 2, joint) ||
      !(matrix.is_none() || (take_doubles(matrix, 2, costs) && costs.shape[0] == joint.shape[1])))
    return py::none();
  const std::int64_t actions = costs ? costs.shape[1] : 0;
  auto result = new_array<std::int64_t>({joint.shape[0]});
  std::int64_t* to = result.mutable_data();
  const bool is_valid = run_sized(joint.size() * (1 + actions), [&] {
    return least_risk(reinterpret_cast<double*>(joint.data), joint.shape[0], joint.shape[1],
                      reinterpret_cast<double*>(costs.data), actions, to);
  });
  if (!is_valid) return py::none();
  return result;
}

py::object errors(py::handle fields, const Ranks& truth, py::handle weights) {
  const Key labels = take_key(fields.cast<py::tuple>());
  const std::int64_t rows = truth.size();
  require(rows > 0 && labels.values.rank == 1 && labels.values.size() >= rows &&
          labels.values.size() % rows == 0);
  const std::int64_t neighbours = labels.values.size() / rows;
  const double* weight = vector_of(weights, rows);
  return computed(1, neighbours, [&](double* to) {
    vote_errors(labels, rows, neighbours, truth.data(), weight, to);
  });
}

// Changes `array`.
std::pair<double, double> rebalanced(const py::array& array, py::handle weights) {
  require(array.writeable());
  const std::int64_t rows = array.size();
  double *missed = vector_of(array, rows), *weight = vector_of(weights, rows);
  return run_sized(rows, [&] { return rebalance(missed, weight, rows); });
}

// `y` has ranks below `classes`, or if that is 0, centred targets.
py::tuple split(py::handle array, const py::array& y, std::int64_t classes, py::handle weights,
                const std::string& criterion, std::int64_t least_leaf) {
  const View matrix = matrix_of(array);
  const std::int64_t rows = matrix.shape[0];
  SplitJob job{
      matrix,    nullptr, classes, classes ? nullptr : vector_of(y, rows), vector_of(weights, rows),
      least_leaf};
  require(rows < UINT32_MAX && least_leaf > 0 && least_leaf <= rows && y.size() == rows);
  if (classes) {
    require(py::isinstance<Ranks>(y));
    job.ranks = static_cast<const std::int32_t*>(y.data());
    require(std::all_of(job.ranks, job.ranks + rows,
                        [&](std::int32_t rank) { return rank >= 0 && rank < classes; }));
  }
  const Split best = without_gil([&] { return best_split(job, criterion); });
  if (!best.is_valid) raise_fault();
  return py::make_tuple(best.feature, best.below, best.above, best.gain);
}

}  // namespace

void register_criteria(py::module_& module) {
  module.def("log_shares", shares);
  module.def("gaussian_joint", gaussian);
  module.def("least_risk", decisions);
  module.def("vote_errors", errors);
  module.def("rebalance", rebalanced);
  module.def("best_split", split);
}

}  // namespace fusedloss
