// The criteria that count rows by key. Each function returns None if Samples declines its input.
#include "criteria/counts.hpp"

#include "bindings/samples.hpp"
#include "criteria/bayes.hpp"
#include "criteria/impurity.hpp"
#include "runtime/buffer.hpp"

namespace fusedloss {
namespace {

// The indices below `count` for which `has_weight` holds.
template <class Test>
std::vector<std::int64_t> those_with(std::int64_t count, const Test& has_weight) {
  std::vector<std::int64_t> found;
  found.reserve(count);
  for (std::int64_t i = 0; i < count; ++i) {
    if (has_weight(i)) found.push_back(i);
  }
  return found;
}

// The first key is of the classes. See `cross_tables`.
Buffer<double> tables_of(const Samples& samples) {
  const Key& classes = samples.keys[0];
  const std::vector<Key> features(samples.keys.begin() + 1, samples.keys.end());
  std::int64_t ranks = features.empty();
  for (const Key& feature : features) {
    require(std::int64_t(feature.range.size) * classes.range.size < INT32_MAX);
    ranks += feature.range.size;
  }
  Buffer<double> tables(ranks * classes.range.size);
  run_sized(samples.rows * samples.keys.size(),
            [&] { cross_tables(classes, features, samples.weight, tables.get()); });
  return tables;
}

// Returns the arrays of Cells.
py::object cells(py::handle labels, py::handle parts, py::handle weights, bool is_checked) {
  Samples samples(is_checked);
  if (!samples.take_key(labels) || !(parts.is_none() || samples.take_key(parts)) ||
      !samples.take_weights(weights))
    return py::none();
  const Buffer<double> table = tables_of(samples);
  const std::int64_t classes = samples.keys[0].range.size,
                     height = parts.is_none() ? 1 : samples.keys[1].range.size;
  const py::ssize_t count =
      std::count_if(table.get(), table.get() + height * classes, [](double x) { return x != 0; });
  auto part = new_array<std::int64_t>({count}), label = new_array<std::int64_t>({count});
  auto mass = new_array<double>({count});
  std::int64_t *next_part = part.mutable_data(), *next_label = label.mutable_data();
  double* next_mass = mass.mutable_data();
  for (std::int64_t i = 0; i < height; ++i) {
    for (std::int64_t k = 0; k < classes; ++k) {
      if (table[i * classes + k] != 0)
        *next_part++ = i, *next_label++ = k, *next_mass++ = table[i * classes + k];
    }
  }
  return py::make_tuple(part, label, mass);
}

Cells cells_of(py::handle arrays) {
  const auto fields = py::reinterpret_borrow<py::object>(arrays).cast<py::tuple>();
  const std::int64_t count = view_of(fields[2], 1).size();
  const auto indices = [&](py::handle array) {
    require(py::isinstance<Indices>(array) && view_of(array, 1).size() == count);
    return reinterpret_cast<const std::int64_t*>(view_of(array).data);
  };
  return {indices(fields[0]), indices(fields[1]), vector_of(fields[2], count), count};
}

py::tuple impurity(py::handle arrays, std::string_view criterion) {
  const Impurity result = impurity_of(cells_of(arrays), criterion);
  return py::make_tuple(result.sum, result.weight, result.parts);
}

py::tuple gain(py::handle arrays) {
  const Cells cells = cells_of(arrays);
  const auto [lowest, highest] = std::minmax_element(cells.label, cells.label + cells.count);
  require(*lowest >= 0);
  const Gain result = gain_of(cells, *highest + 1);
  return py::make_tuple(result.information, result.own_entropy);
}

// Of the classes that have weight, it returns the names, weights, means and spreads, and whether
// all are finite.
py::object moments_by_class(py::handle labels, py::handle array, py::handle subtracted,
                            py::handle weights, bool is_checked) {
  Samples samples(is_checked);
  View x, less;
  if (!samples.take_key(labels) || !samples.take_weights(weights) ||
      !take_view(array, is_checked, x) || x.rank < 1 || x.rank > 2 || x.shape[0] != samples.rows ||
      x.size() == 0 ||
      !(subtracted.is_none() ||
        (take_view(subtracted, is_checked, less) && has_same_shape(less, x))))
    return py::none();
  const Key& classes = samples.keys[0];
  const py::ssize_t columns = x.size() / samples.rows, width = 1 + 2 * columns;
  const Buffer<double> all(classes.range.size * width);
  run_sized(x.size(), [&] { class_moments(classes, x, less, samples.weight, all.get()); });

  const auto ranks = those_with(classes.range.size, [&](auto k) { return all[k * width] != 0; });
  const py::ssize_t count = ranks.size();
  bool is_finite = true;
  const auto gathered = [&](std::int64_t first, std::int64_t length, bool is_vector) {
    auto result = is_vector ? new_array<double>({count}) : new_array<double>({count, length});
    double* to = result.mutable_data();
    for (const std::int64_t k : ranks) {
      for (std::int64_t j = 0; j < length; ++j)
        is_finite &= std::isfinite(*to++ = all[k * width + first + j]);
    }
    return result;
  };
  const auto mass = gathered(0, 1, true), means = gathered(1, columns, x.rank == 1),
             spreads = gathered(1 + columns, columns, x.rank == 1);
  return py::make_tuple(samples.named(classes, ranks), mass, means, spreads, is_finite);
}

// Of the classes and categories that have weight, it returns the classes' names and log shares, and
// for each feature the categories' names and their log shares in each class.
py::object category_shares(py::handle labels, py::handle features, py::handle weights,
                           double smoothing, double prior_smoothing, bool is_checked) {
  Samples samples(is_checked);
  if (!samples.take_key(labels) || !samples.take_keys(features) || !samples.take_weights(weights))
    return py::none();
  require(samples.keys.size() > 1);
  const Buffer<double> tables = tables_of(samples);
  const std::int64_t width = samples.keys[0].range.size;
  std::vector<double> mass(width);
  for (std::int64_t i = 0; i < samples.keys[1].range.size; ++i) {
    for (std::int64_t k = 0; k < width; ++k) mass[k] += tables[i * width + k];
  }
  const auto classes = those_with(width, [&](auto k) { return mass[k] != 0; });
  auto prior = new_array<double>({py::ssize_t(classes.size())});
  log_shares(mass.data(), 1, classes, prior_smoothing, prior.mutable_data());

  py::list categories, logs;
  const double* table = tables.get();
  for (auto key = samples.keys.begin() + 1; key != samples.keys.end(); ++key) {
    const auto seen = those_with(key->range.size, [&](auto i) {
      return std::any_of(table + i * width, table + (i + 1) * width,
                         [](double x) { return x != 0; });
    });
    categories.append(samples.named(*key, seen));
    logs.append(computed(classes.size(), seen.size(), [&](double* to) {
      for (const std::int64_t k : classes) to = log_shares(table + k, width, seen, smoothing, to);
    }));
    table += key->range.size * width;
  }
  return py::make_tuple(samples.named(samples.keys[0], classes), prior, categories, logs);
}

// For each rank, the index of its category or else -1. Python gives these, unless the key is a
// user's own integers; it then gives the categories themselves.
bool take_places(py::handle given, const Key& key, bool is_checked, std::int64_t categories,
                 std::vector<double>& places) {
  View view;
  const std::int64_t count = is_checked ? key.range.size : categories;
  if (!take_view(given, false, view) || view.dtype > kUint64 || !has_rows(view, 1, count))
    return false;
  std::vector<double> numbers(count);
  Operand(view, Traversal(view), current_target()).copy_to(numbers.data(), 0, count);
  if (is_checked) {
    places = std::move(numbers);
    return std::all_of(places.begin(), places.end(), [&](double i) { return i < categories; });
  }
  places.assign(key.range.size, -1);
  for (std::int64_t i = 0; i < count; ++i) {
    const double rank = numbers[i] - double(key.range.lowest);
    if (rank >= 0 && rank < key.range.size) places[std::size_t(rank)] = double(i);
  }
  return true;
}

// `logs` has an array of (classes, categories) for each feature.
py::object categorical(py::handle features, const py::list& known, const py::list& logs,
                       py::handle priors, bool is_checked) {
  Samples samples(is_checked);
  View prior;
  if (!samples.take_keys(features) || samples.keys.empty() || known.size() != samples.keys.size() ||
      logs.size() != known.size() || !take_doubles(priors, 1, prior))
    return py::none();
  const std::int64_t classes = prior.size();
  std::vector<std::vector<double>> tables;
  std::vector<double> places;
  for (std::size_t j = 0; j < logs.size(); ++j) {
    View own;
    if (!take_view(logs[j], false, own) || !has_rows(own, 2, classes) ||
        !take_places(known[j], samples.keys[j], is_checked, own.shape[1], places))
      return py::none();
    std::vector<double>& table = tables.emplace_back(places.size() * classes);
    for (std::size_t i = 0; i < places.size(); ++i) {
      if (places[i] < 0) continue;
      const View column = own.column(std::int64_t(places[i]));
      Operand(column, Traversal(column), current_target()).copy_to(&table[i * classes], 0, classes);
    }
  }
  return computed(samples.rows, classes, [&](double* to) {
    categorical_joint(samples.keys, tables, reinterpret_cast<double*>(prior.data), classes, to);
  });
}

py::object sorted_rows(py::handle fields) {
  Samples samples(true);
  samples.take_key(fields);
  const Key& key = samples.keys[0];
  auto rows = new_array<std::int64_t>({samples.rows}),
       ends = new_array<std::int64_t>({key.range.size});
  std::int64_t *order = rows.mutable_data(), *end = ends.mutable_data();
  without_gil([&] { sort_rows(key, order, end); });
  return py::make_tuple(rows, ends);
}

}  // namespace

void register_counts(py::module_& module) {
  module.def("are_ordinary_weights", are_ordinary_weights);
  module.def("cells", cells);
  module.def("impurity", impurity);
  module.def("information_gain", gain);
  module.def("class_moments", moments_by_class);
  module.def("category_shares", category_shares);
  module.def("categorical_joint", categorical);
  module.def("sort_rows", sorted_rows);
}

}  // namespace fusedloss
