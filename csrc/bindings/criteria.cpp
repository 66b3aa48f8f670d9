#include <string>

#include "bindings/arrays.hpp"
#include "bindings/call.hpp"
#include "criteria/bayes.hpp"
#include "criteria/counts.hpp"
#include "criteria/impurity.hpp"
#include "criteria/split.hpp"
#include "criteria/votes.hpp"

namespace fusedloss {
namespace {

Key key_of_rows(py::handle fields, std::int64_t rows = -1) {
  const Key key = take_key(fields.cast<py::tuple>());
  require(key.values.rank == 1 && key.values.size() > 0 && (rows < 0 || key.values.size() == rows));
  return key;
}

View matrix_of(py::handle array) {
  const View matrix = view_of(array, 2);
  require(matrix && matrix.size() > 0);
  return matrix;
}

// The tables one above another.
py::object tables(py::handle labels, const py::list& keys, py::handle weights) {
  const Key classes = key_of_rows(labels);
  const double* weight = vector_of(weights, classes.values.size());
  std::vector<Key> features;
  std::int64_t ranks = keys.empty();
  for (const py::handle fields : keys) {
    features.push_back(key_of_rows(fields, classes.values.size()));
    ranks += features.back().range.size;
    require(std::int64_t(features.back().range.size) * classes.range.size < INT32_MAX);
  }
  return computed(ranks, classes.range.size,
                  [&](double* to) { cross_tables(classes, features, weight, to); });
}

Cells cells_of(const Indices& part, const Indices& label, const py::array& mass) {
  require(label.size() == part.size());
  return {part.data(), label.data(), vector_of(mass, part.size()), part.size()};
}

py::tuple impurity(const Indices& part, const Indices& label, const py::array& mass,
                   std::string_view criterion) {
  const Impurity result = impurity_of(cells_of(part, label, mass), criterion);
  return py::make_tuple(result.sum, result.weight, result.parts);
}

py::tuple gain(const Indices& part, const Indices& label, const py::array& mass) {
  const Cells cells = cells_of(part, label, mass);
  const auto [lowest, highest] = std::minmax_element(cells.label, cells.label + cells.count);
  require(*lowest >= 0);
  const Gain result = gain_of(cells, *highest + 1);
  return py::make_tuple(result.information, result.own_entropy);
}

py::object moments_by_class(py::handle labels, py::handle array, py::handle subtracted,
                            py::handle weights) {
  const View matrix = matrix_of(array);
  const Key classes = key_of_rows(labels, matrix.shape[0]);
  const double* weight = vector_of(weights, matrix.shape[0]);
  const View less = view_of(subtracted);
  require(!less || has_same_shape(less, matrix));
  return computed(classes.range.size, 1 + 2 * matrix.shape[1],
                  [&](double* to) { class_moments(classes, matrix, less, weight, to); });
}

py::object sorted_rows(py::handle fields) {
  const Key key = key_of_rows(fields);
  py::array_t<std::int64_t> rows(key.values.size()), ends(key.range.size);
  std::int64_t *order = rows.mutable_data(), *end = ends.mutable_data();
  without_gil([&] { sort_rows(key, order, end); });
  return py::make_tuple(rows, ends);
}

py::object categorical(const py::list& keys, const py::list& arrays, const py::array& priors) {
  require(!keys.empty() && keys.size() == arrays.size());
  const std::int64_t rows = key_of_rows(keys[0]).values.size(), classes = priors.size();
  std::vector<Key> features;
  std::vector<const double*> logs;
  for (std::size_t j = 0; j < keys.size(); ++j) {
    features.push_back(key_of_rows(keys[j], rows));
    logs.push_back(vector_of(arrays[j].cast<py::array>(), features[j].range.size * classes));
  }
  const double* prior = vector_of(priors, classes);
  return computed(rows, classes,
                  [&](double* to) { categorical_joint(features, logs, prior, classes, to); });
}

py::object gaussian(py::handle array, const py::array& centres, const py::array& factors,
                    const py::array& priors) {
  const View matrix = matrix_of(array);
  const std::int64_t classes = priors.size(), size = classes * matrix.shape[1];
  const double *means = vector_of(centres, size), *scales = vector_of(factors, size),
               *prior = vector_of(priors, classes);
  return computed_if_valid(matrix.shape[0], classes, [&](double* to) {
    return gaussian_joint(matrix, means, scales, prior, classes, to);
  });
}

py::object decisions(const py::array& array, py::handle matrix, std::int64_t actions) {
  const View shape = matrix_of(array);
  const double *joint = vector_of(array, shape.size()),
               *costs = vector_of(matrix, shape.shape[1] * actions);
  py::array_t<std::int64_t> result(shape.shape[0]);
  std::int64_t* to = result.mutable_data();
  if (!without_gil(
          [&] { return least_risk(joint, shape.shape[0], shape.shape[1], costs, actions, to); }))
    raise_fault({true});
  return result;
}

py::object errors(py::handle fields, const Ranks& truth, py::handle weights) {
  const Key labels = key_of_rows(fields);
  const std::int64_t rows = truth.size();
  require(rows > 0 && labels.values.size() % rows == 0);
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
  return without_gil([&] { return rebalance(missed, weight, rows); });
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
  if (!best.is_valid) raise_fault({true});
  return py::make_tuple(best.feature, best.below, best.above, best.gain);
}

}  // namespace

void register_criteria(py::module_& module) {
  module.def("cross_tables", tables);
  module.def("impurity", impurity);
  module.def("information_gain", gain);
  module.def("class_moments", moments_by_class);
  module.def("sort_rows", sorted_rows);
  module.def("categorical_joint", categorical);
  module.def("gaussian_joint", gaussian);
  module.def("least_risk", decisions);
  module.def("vote_errors", errors);
  module.def("rebalance", rebalanced);
  module.def("best_split", split);
}

}  // namespace fusedloss
