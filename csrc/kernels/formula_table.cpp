#include "kernels/formula_table.hpp"

#include <stdexcept>
#include <string>

#include "formulas/catalogue.hpp"

namespace fusedloss {
namespace {

template <class Loss>
Terms<Unbounded> run(Parameters parameters, double y, double z, Unbounded share) {
  const Loss formula(parameters);
  return formula.with_share(formula(Unbounded(y), Unbounded(z)), share);
}

template <class Loss> constexpr FormulaEntry entry(std::string_view name, int index) {
  FormulaEntry::Run curved = nullptr;
  if constexpr (kHasCurvature<Loss>) curved = run<Curved<Unbounded, Loss>>;
  return {name,       index,           Loss::labels,  Loss::parameter_count,
          Loss::cost, Loss::saturates, Loss::squares, Loss::of_mean,
          run<Loss>,  curved};
}

#define FL_INDEX(Loss) k##Loss,
enum { FL_FORMULAS(FL_INDEX) };

#define FL_ENTRY(Loss) entry<Loss<Unbounded>>(#Loss, k##Loss),
constexpr FormulaEntry kFormulas[] = {FL_FORMULAS(FL_ENTRY)};

}  // namespace

const FormulaEntry& find_formula(std::string_view name) {
  for (const FormulaEntry& formula : kFormulas) {
    if (formula.name == name) return formula;
  }
  throw std::invalid_argument("no formula is named " + std::string(name));
}

}  // namespace fusedloss
