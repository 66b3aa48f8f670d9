#include "bindings/arrays.hpp"
#include "boosting/refit.hpp"

namespace fusedloss {
namespace {

using Gradient = py::array_t<float, py::array::c_style>;

// From a kernel, its reach, the residuals, and their weights or None.
Residuals take_residuals(const py::tuple& fields) {
  const auto* loss = std::get_if<PointwiseLoss>(&loss_of(fields[0]));
  std::int64_t count = -1;
  double* values = doubles_of(fields[2], count, 1);
  require(loss && values && loss->formula.levels.count() == 0);
  return {*loss, fields[1].cast<double>(), values, vector_of(fields[3], count), count};
}

HostScores take_host_scores(py::handle now, const py::array& seen) {
  const View view = view_of(now, 1);
  require((view.dtype == kFloat32 || view.dtype == kFloat64) && !view.swapped);
  vector_of(seen, view.size());  // which checks it
  return {view, view_of(seen, 1)};
}

void gradient_for_growth(const py::tuple& fields, double typical, float share, double scale,
                         py::handle out) {
  const Residuals rows = take_residuals(fields);
  require(py::isinstance<Gradient>(out));
  auto array = py::reinterpret_borrow<Gradient>(out);
  require(array.size() == rows.count);
  float* gradient = array.mutable_data();
  run_sized(rows.count, [&] { growth_gradient(rows, {typical, share}, scale, gradient); });
}

double step_of_leaf(const py::tuple& fields, double doubted) {
  const Residuals rows = take_residuals(fields);
  require(doubted > 0);
  return run_sized(rows.count, [&] { return leaf_step(rows, doubted); });
}

// Returns the edges between the leaves' moves, and their steps.
py::tuple refit_tree(const py::tuple& fields, py::handle now, const py::array& seen, double scale,
                     double rate, double doubted, double grain, bool keeps_order) {
  const Residuals rows = take_residuals(fields);
  const HostScores host = take_host_scores(now, seen);
  require(host.now.size() == rows.count && doubted > 0);
  Leaves leaves;
  const std::vector<double> steps = run_sized(rows.count, [&] {
    leaves = find_leaves(host);
    return refit_leaves(rows, leaves, {scale, rate, doubted, grain, keeps_order});
  });
  return py::make_tuple(py::array_t<double>(leaves.edges.size(), leaves.edges.data()),
                        py::array_t<double>(steps.size(), steps.data()));
}

void follow_tree(py::handle now, const py::array& seen, const py::array& edges,
                 const py::array& steps, const py::array& scores) {
  const HostScores host = take_host_scores(now, seen);
  const std::int64_t leaves = steps.size(), rows = host.now.size();
  const double *by_leaf = vector_of(steps, leaves), *between = vector_of(edges, leaves - 1);
  double* to = vector_of(scores, rows);
  run_sized(rows, [&] { follow_leaves(host, between, by_leaf, leaves, to); });
}

}  // namespace

void register_boosting(py::module_& module) {
  module.def("growth_gradient", gradient_for_growth);
  module.def("leaf_step", step_of_leaf);
  module.def("refit_tree", refit_tree);
  module.def("follow_tree", follow_tree);
}

}  // namespace fusedloss
