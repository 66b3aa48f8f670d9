#include "kernels/row_formula_table.hpp"

#include <algorithm>
#include <stdexcept>
#include <string>

#include "formulas/catalogue.hpp"

namespace fusedloss {
namespace {

using V = Unbounded;

template <class Loss, bool Indexed>
V run_row(RowParameters parameters, const RowAccess& access, V share) {
  const Loss formula(parameters);
  double z[RowAccess::kPiece], target[RowAccess::kPiece], grad[RowAccess::kPiece],
      hess[RowAccess::kPiece];
  V peak = kMinusInfinity, target_peak = kMinusInfinity;
  const auto sweep = [&](bool writes, const auto& visit) {
    const auto classes = std::int64_t(parameters.classes);
    for (std::int64_t first = 0; first < classes; first += RowAccess::kPiece) {
      const std::int64_t count = std::min(RowAccess::kPiece, classes - first);
      access.read(first, count, z, target);
      for (std::int64_t i = 0; i < count; ++i) {
        visit(i, Cell<V, Indexed>{z[i], Indexed ? access.label : target[i], double(first + i), 0.0,
                                  target_peak,
                                  Loss::has_factors ? parameters.wide_factors[first + i] : 0});
      }
      if (writes) access.write(first, count, grad, hess);
    }
  };

  if constexpr (Loss::has_peak) {
    sweep(false, [&](auto, const auto& cell) {
      peak = max(peak, formula.candidate(cell));
      if constexpr (Loss::takes_logits) target_peak = max(target_peak, cell.target);
    });
  }
  Gathered<V, RunningSum<V>> running;
  sweep(false, [&](auto, const auto& cell) { formula.gather(cell, peak, running); });
  Gathered<V> row;
  row.mark = running.mark;
  for (int s = 0; s < kMostSums; ++s) row.sums[s] = running.sums[s].high + running.sums[s].low;
  const RowTerms<V> terms = formula.finish(peak, row, share);
  if (access.wants_derivatives) {
    sweep(true, [&](std::int64_t i, const auto& cell) {
      const Derivatives<V> result =
          formula.spread(cell, formula.gather(cell, peak, running), terms.slopes);
      grad[i] = double(result.grad);
      hess[i] = double(shaped(result.hess, share, parameters.shaping));
    });
  }
  return terms.value;
}

template <template <class, bool> class Loss>
V run(RowParameters parameters, const RowAccess& access, V share) {
  return access.has_label ? run_row<Loss<V, true>, true>(parameters, access, share)
                          : run_row<Loss<V, false>, false>(parameters, access, share);
}

template <template <class, bool> class Loss>
constexpr RowFormulaEntry entry(std::string_view name, int index) {
  using F = Loss<V, true>;
  return {name,
          index,
          F::parameter_count,
          F::cost,
          F::has_peak,
          F::stashes,
          F::saturates,
          F::needs_one_hot,
          F::takes_probabilities,
          F::takes_logits,
          F::has_factors,
          {Loss<V, false>::sum_count, F::sum_count},
          run<Loss>};
}

#define FL_INDEX(Loss) k##Loss,
enum { FL_ROW_FORMULAS(FL_INDEX) };

#define FL_ENTRY(Loss) entry<Loss>(#Loss, k##Loss),
constexpr RowFormulaEntry kFormulas[] = {FL_ROW_FORMULAS(FL_ENTRY)};

}  // namespace

const RowFormulaEntry& find_row_formula(std::string_view name) {
  for (const RowFormulaEntry& formula : kFormulas) {
    if (formula.name == name) return formula;
  }
  throw std::invalid_argument("no row formula is named " + std::string(name));
}

}  // namespace fusedloss
