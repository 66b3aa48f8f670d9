#include "bindings/arrays.hpp"
#include "bindings/call.hpp"
#include "linear/column_descent.hpp"
#include "linear/coordinate_descent.hpp"
#include "linear/dense.hpp"
#include "linear/dual_descent.hpp"
#include "linear/sparse.hpp"
#include "linear/steps.hpp"

namespace fusedloss {
namespace {

std::unique_ptr<DenseDesign> dense_design(py::handle matrix) {
  const View view = view_of(matrix, 2);
  require(view.size() > 0 && (view.dtype == kFloat32 || view.dtype == kFloat64));
  return std::make_unique<DenseDesign>(view);
}

std::unique_ptr<SparseDesign> sparse_design(py::handle values, py::handle indices,
                                            py::handle starts, std::int64_t rows,
                                            std::int64_t columns, bool is_by_rows) {
  const auto plain = [](py::handle array, Dtype narrow, Dtype wide) {
    const View view = view_of(array, 1);
    const std::int64_t size = kItemSize[view.dtype];
    require((view.dtype == narrow || view.dtype == wide) && !view.swapped &&
            (view.size() <= 1 || view.strides[0] == size) &&
            (view.size() == 0 || reinterpret_cast<std::uintptr_t>(view.data) % size == 0));
    return view;
  };
  const View x = plain(values, kFloat32, kFloat64), index = plain(indices, kInt32, kInt64),
             start = plain(starts, kInt32, kInt64);
  require(rows > 0 && columns > 0 && start.dtype == index.dtype &&
          start.size() == (is_by_rows ? rows : columns) + 1);
  return std::make_unique<SparseDesign>(
      Compressed{x.data, index.data, start.data, x.dtype == kFloat64, index.dtype == kInt64,
                 std::min(x.size(), index.size()), is_by_rows},
      rows, columns);
}

// Returns the value and the gradient, which is empty unless wanted. A parameter that is not finite
// is a fault.
py::tuple cost(const Design& design, const py::list& kernels, py::handle y, py::handle weight,
               py::handle offset, double factor, const py::array& given, bool wants_gradient) {
  std::int64_t outputs = -1;
  const double* parameters = doubles_of(given, outputs, design.columns + 1);
  Targets targets{
      {}, view_of(y), vector_of(weight, design.rows), vector_of(offset, outputs * design.rows)};
  for (const py::handle kernel : kernels) targets.losses.push_back(&loss_of(kernel));
  require(!kernels.empty() && targets.y.rank > 0 && targets.y.shape[0] == design.rows);
  if (const auto* loss = std::get_if<MulticlassLoss>(targets.losses[0])) {
    require(loss->class_weights.empty() &&
            (targets.y.rank == 1 || (targets.y.rank == 2 && targets.y.shape[1] == outputs)));
  } else {
    require(targets.y.rank == 1 && std::int64_t(kernels.size()) == outputs);
  }
  std::int64_t not_finite = 0;
  for (std::int64_t j = 0; j < given.size(); ++j) not_finite += !std::isfinite(parameters[j]);
  if (not_finite) raise_fault();

  Outcome outcome;
  const py::array gradient =
      computed(wants_gradient ? outputs : 0, design.columns + 1, [&](double* to) {
        outcome = linear_cost(design, targets, outputs, parameters, factor,
                              wants_gradient ? to : nullptr);
      });
  if (outcome.fault.found) raise_fault();
  return py::make_tuple(outcome.value, gradient);
}

py::array scores(const Design& design, const py::array& given) {
  std::int64_t outputs = -1;
  const double* parameters = doubles_of(given, outputs, design.columns + 1);
  return computed(outputs, design.rows,
                  [&](double* to) { linear_scores(design, outputs, parameters, to); });
}

py::array transposed(const Design& design, const py::array& given) {
  std::int64_t outputs = -1;
  const double* slopes = doubles_of(given, outputs, design.rows);
  return computed(outputs, design.columns + 1,
                  [&](double* to) { transposed_product(design, outputs, slopes, to); });
}

py::array curved(const Design& design, const py::array& given, bool is_coupled,
                 const py::array& along) {
  std::int64_t outputs = -1;
  const double* curvature = doubles_of(given, outputs, design.rows);
  const double* direction = doubles_of(along, outputs, design.columns + 1);
  return computed(outputs, design.columns + 1, [&](double* to) {
    curvature_product(design, outputs, curvature, is_coupled, direction, to);
  });
}

py::array gram(const DenseDesign& design, py::handle weight, const py::array& middle,
               std::int64_t every) {
  const double *weights = vector_of(weight, design.rows),
               *centre = vector_of(middle, design.columns);
  require(every > 0 && every <= design.rows);
  return computed(design.columns + 1, design.columns + 1,
                  [&](double* to) { design.gram(weights, centre, every, to); });
}

py::array sparse_gram(const SparseDesign& design, py::handle weight) {
  const double* weights = vector_of(weight, design.rows);
  require(design.is_by_rows());
  return computed(design.columns, design.columns, [&](double* to) { design.gram(weights, to); });
}

bool has_repeated_entries(const SparseDesign& design) {
  return run_sized(design.entries(), [&] { return design.has_repeated_entries(); });
}

template <class Kind>
py::array moments(const Kind& design, py::handle weight, const py::array& middle) {
  const double *weights = vector_of(weight, design.rows),
               *centre = vector_of(middle, design.columns);
  return computed(2, design.columns + 1, [&](double* to) { design.moments(weights, centre, to); });
}

// Changes `x` and `gradient`.
void descend(const py::array& hessian, const py::array& strengths, int sweeps, const py::array& x,
             const py::array& gradient) {
  const std::int64_t size = x.size();
  require(x.writeable() && gradient.writeable());
  descend_coordinates(size, vector_of(hessian, size * size), vector_of(strengths, size), sweeps,
                      vector_of(x, size), vector_of(gradient, size));
}

std::vector<double> listed(const py::array& array) {
  const double* values = vector_of(array, array.size());
  return {values, values + array.size()};
}

// Sets the last two arrays, and returns the evidence.
py::tuple dual_descent(const SparseDesign& X, const py::array& l1, const py::array& l2,
                       const py::array& anchored_columns, const py::array& anchored_l2,
                       const py::array& shares, const py::array& labels, const py::array& shifts,
                       const py::array& slopes, const py::array& offsets, double tol,
                       double least_value, double flat, double passes,
                       const py::array& coefficients, const py::array& anchored) {
  std::int64_t outputs = -1;
  const std::int64_t count = anchored_l2.size();
  double *to = doubles_of(coefficients, outputs, X.columns),
         *anchors = vector_of(anchored, outputs * count);
  require(X.is_by_rows() && X.columns <= INT32_MAX && coefficients.writeable() &&
          anchored.writeable() && slopes.size() == offsets.size() && slopes.size() > 0);
  const DualProblem problem{outputs,
                            vector_of(l1, X.columns),
                            vector_of(l2, X.columns),
                            count,
                            vector_of(anchored_columns, X.rows * count),
                            vector_of(anchored_l2, count),
                            vector_of(shares, X.rows),
                            vector_of(labels, X.rows),
                            vector_of(shifts, X.rows * outputs),
                            listed(slopes),
                            listed(offsets),
                            tol,
                            least_value,
                            flat,
                            passes};
  DualEvidence found;
  without_gil([&] { found = descend_dual(X, problem, to, anchors); });
  return py::make_tuple(found.relative_gap, found.anchored_slope, found.rounds);
}

// Changes `coefficients`, and returns the intercept's step and whether it met its goal.
py::tuple column_descent(const SparseDesign& X, const Indices& columns, const py::array& curvature,
                         const py::array& gradient, const py::array& l1, const py::array& l2,
                         bool has_intercept, double intercept_gradient, double forcing,
                         std::int64_t sweeps, const py::array& coefficients) {
  const std::int64_t count = columns.size(), *chosen = columns.data();
  require(!X.is_by_rows() && X.rows <= INT32_MAX && coefficients.writeable() &&
          std::all_of(chosen, chosen + count, [&](auto j) { return j >= 0 && j < X.columns; }));
  const ColumnProblem problem{count,
                              chosen,
                              vector_of(curvature, X.rows),
                              vector_of(gradient, count),
                              vector_of(l1, count),
                              vector_of(l2, count),
                              has_intercept,
                              intercept_gradient,
                              forcing,
                              sweeps};
  double* to = vector_of(coefficients, count);
  ColumnStep step;
  without_gil([&] { step = descend_columns(X, problem, to); });
  return py::make_tuple(step.intercept, step.is_solved);
}

}  // namespace

void register_linear(py::module_& module) {
  py::class_<Design>(module, "Design")
      .def("cost", cost)
      .def("scores", scores)
      .def("transposed_product", transposed)
      .def("curvature_product", curved);
  py::class_<DenseDesign, Design>(module, "DenseDesign")
      .def(py::init(&dense_design), py::keep_alive<1, 2>())
      .def("gram", gram)
      .def("moments", moments<DenseDesign>);
  py::class_<SparseDesign, Design>(module, "SparseDesign")
      .def(py::init(&sparse_design), py::keep_alive<1, 2>(), py::keep_alive<1, 3>(),
           py::keep_alive<1, 4>())
      .def("gram", sparse_gram)
      .def("moments", moments<SparseDesign>)
      .def("has_repeated_entries", has_repeated_entries)
      .def("descend_dual", dual_descent)
      .def("descend_columns", column_descent);
  module.def("descend_coordinates", descend);
}

}  // namespace fusedloss
