#include "evaluation/evaluation.hpp"

#include "bindings/arrays.hpp"
#include "bindings/call.hpp"
#include "evaluation/votes.hpp"

namespace fusedloss {
namespace {

// From terms, each the index of its predictions, a kernel and a coefficient.
Measure take_measure(py::handle terms, const EvaluationJob& job) {
  Measure measure;
  for (const py::handle item : terms) {
    const auto fields = item.cast<py::tuple>();
    const Term term{fields[0].cast<std::size_t>(), &loss_of(fields[1]), fields[2].cast<double>()};
    const View &y = job.y.values, &z = job.predictions.at(term.predictions).values;
    if (const auto* loss = std::get_if<MulticlassLoss>(term.loss)) {
      require(z.rank == 2 && z.shape[1] > 0 && is_leading_part(y, z) &&
              loss->class_weights.empty());
    } else {
      require(z.rank == 1 && has_same_shape(y, z));
    }
    measure.push_back(term);
  }
  return measure;
}

Cohort take_cohort(const py::tuple& fields, const EvaluationJob& job) {
  Cohort cohort{fields[0].is_none() ? nullptr : &std::get<MulticlassLoss>(loss_of(fields[0])), {}};
  for (const py::handle terms : fields[1]) {
    cohort.measures.push_back(take_measure(terms, job));
    require(!cohort.measures.back().empty());
  }
  require(!cohort.measures.empty());
  if (cohort.weigher) {
    const View& z = job.predictions[cohort.measures[0][0].predictions].values;
    const std::size_t classes = cohort.weigher->class_weights.size();
    require(z.rank == 2 && (classes == 0 || classes == std::size_t(z.shape[1])));
  }
  return cohort;
}

template <class T> T* append_array(py::list& arrays, std::initializer_list<py::ssize_t> shape) {
  auto array = new_array<T>(shape);
  arrays.append(array);
  return array.mutable_data();
}

// Returns the arrays of Statistics.
py::object evaluate_job(py::handle y, py::handle weight, const py::list& predictions,
                        const py::list& cohorts, const py::list& baseline, const py::list& keys,
                        bool omits_missing) {
  EvaluationJob job{view_of_input(y), view_of_input(weight), {}, {}, {}, {}, omits_missing};
  require(job.y.values.rank >= 1 && !cohorts.empty());
  require(!job.weight.values || has_rows(job.weight.values, 1, job.rows()));
  for (const py::handle z : predictions) job.predictions.push_back(view_of_input(z));
  py::ssize_t measures = 0;
  for (const py::handle fields : cohorts) {
    job.cohorts.push_back(take_cohort(fields.cast<py::tuple>(), job));
    measures += job.cohorts.back().measures.size();
  }
  job.baseline = take_measure(baseline, job);
  for (const py::handle fields : keys) {
    job.keys.push_back(take_key(fields.cast<py::tuple>()));
    require(has_rows(job.keys.back().values, 1, job.rows()) && job.slots() < INT32_MAX);
  }

  py::list arrays;
  const bool is_valid = without_gil([&] {
    return evaluate(job, [&](py::ssize_t groups) {
      const py::gil_scoped_acquire acquire;
      const std::initializer_list<py::ssize_t> by_cohort{py::ssize_t(job.cohorts.size()), groups},
          by_measure{measures, groups};
      return Statistics{append_array<std::int64_t>(arrays, {groups}),
                        append_array<std::int64_t>(arrays, {groups}),
                        append_array<std::int64_t>(arrays, by_cohort),
                        append_array<double>(arrays, by_cohort),
                        append_array<double>(arrays, by_cohort),
                        append_array<double>(arrays, by_measure),
                        append_array<double>(arrays, by_measure),
                        append_array<double>(arrays, by_measure),
                        append_array<double>(arrays, by_measure)};
    });
  });
  if (!is_valid) raise_fault();
  return arrays;
}

// Returns the fields of Votes.
py::object votes_of(const py::tuple& key, py::ssize_t rounds, const Ranks& truth,
                    const Ranks& ideal) {
  const Key labels = take_key(key);
  const py::ssize_t columns = truth.size();
  require(rounds < INT32_MAX && columns > 0 && ideal.size() == columns &&
          has_rows(labels.values, 1, rounds * columns));
  const Votes votes = run_sized(rounds * columns, [&] {
    return count_votes(labels, rounds, columns, truth.data(), ideal.data());
  });
  return py::make_tuple(votes.for_truth, votes.for_mode, votes.modes_off_ideal);
}

}  // namespace

void register_evaluation(py::module_& module) {
  module.def("evaluate", evaluate_job);
  module.def("count_votes", votes_of);
}

}  // namespace fusedloss
