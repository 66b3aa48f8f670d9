// One pass of a pointwise formula over whole arrays.
#pragma once

#include "kernels/formula_table.hpp"
#include "ops/call_terms.hpp"
#include "ops/operand.hpp"

namespace fusedloss {

struct BoundFormula {
  const FormulaEntry* entry;
  Parameters parameters = {};
  Interval targets = {}, predictions = {};
  // The largest binary exponent, up or down, of the numbers that the formula is built from.
  std::int64_t parameter_exponent = 0;
};

enum class Sums { kLoss, kWeight, kBoth };

class Pass {
 public:
  Pass(const Arrays& arrays, const Traversal& traversal, bool single);

  // The arrays' outputs are written if `write` is set.
  Tally run(const BoundFormula& formula, const Scaling& scaling, Sums sums, bool write) const;

  // The tally of the weights alone.
  Tally weigh() const;

 private:
  struct Step;

  template <class T>
  Tally run_chunk(const Step* loss, const Step* weight, std::int64_t begin, std::int64_t end) const;
  template <class T>
  bool run_block(const Step& step, Block<T> block, Total& total, Tally& tally) const;
  template <class T>
  void rescue(const Step& step, const T* z, std::int64_t begin, std::int64_t count, Total& total,
              Tally& tally) const;

  const Target& target_;
  const Traversal& traversal_;
  Source y_, z_, weight_;
  Operand values_, grad_, hess_;
  bool single_, overwrites_z_;
};

}  // namespace fusedloss
