#include "evaluation/report.hpp"

#include "bindings/arrays.hpp"

namespace fusedloss {
namespace {

// From the arrays of Statistics, without the slots. `kept` holds any copies that were needed.
Report take_report(const py::tuple& arrays, std::size_t losses, py::list& kept) {
  std::int64_t sizes[8];
  const auto take = [&](int field, auto item) {
    const auto array =
        arrays[field]
            .cast<py::array_t<decltype(item),
                              py::array::c_style | py::detail::npy_api::NPY_ARRAY_ALIGNED_>>();
    kept.append(array);
    sizes[field] = array.size();
    return const_cast<decltype(item)*>(array.data());
  };
  const std::int64_t whole = 0;
  const Statistics of{nullptr,      take(0, whole), take(1, whole), take(2, 0.0), take(3, 0.0),
                      take(4, 0.0), take(5, 0.0),   take(6, 0.0),   take(7, 0.0)};
  const std::int64_t groups = sizes[0];
  if (groups == 0) return {of, 1, 0, 0};
  const Report report{of, sizes[1] / groups, sizes[4] / groups, groups};
  for (int field = 1; field < 8; ++field)
    require(sizes[field] == groups * (field < 4 ? report.cohorts : report.measures));
  require(losses > 0 && (report.cohorts == 1 || std::size_t(report.cohorts) == losses));
  return report;
}

std::vector<OfMean> functions_of(const py::list& kernels) {
  std::vector<OfMean> functions;
  for (const py::handle kernel : kernels) functions.push_back(of_mean(loss_of(kernel)));
  return functions;
}

py::array errors_of_means(const py::tuple& statistics, const py::list& kernels) {
  const std::vector<OfMean> functions = functions_of(kernels);
  py::list kept;
  const Report report = take_report(statistics, kernels.size(), kept);
  return computed(report.measures, report.groups,
                  [&](double* to) { standard_errors(report, functions, to); });
}

// Changes the arrays of `sum`, which must be plain.
void add_statistics(const py::tuple& sum, const py::tuple& more, const Indices& places,
                    const py::list& kernels) {
  const std::vector<OfMean> functions = functions_of(kernels);
  py::list kept;
  const Report whole = take_report(sum, kernels.size(), kept),
               part = take_report(more, kernels.size(), kept);
  const std::int64_t* place = places.data();
  require(
      places.size() == part.groups &&
      (part.groups == 0 || (part.cohorts == whole.cohorts && part.measures == whole.measures)) &&
      std::all_of(place, place + part.groups,
                  [&](std::int64_t g) { return g >= 0 && g < whole.groups; }));
  without_gil([&] { add_report(whole, part, place, functions); });
}

}  // namespace

void register_reports(py::module_& module) {
  module.def("standard_errors", errors_of_means);
  module.def("add_statistics", add_statistics);
}

}  // namespace fusedloss
