// One pass of a pointwise formula over whole arrays.
#pragma once

#include "arrays/operand.hpp"
#include "ops/step.hpp"

namespace fusedloss {

enum class Sums { kLoss, kWeight, kBoth };

class Pass {
 public:
  Pass(const Arrays& arrays, const Traversal& traversal, bool single);

  // The arrays' outputs are written if `write` is set.
  Tally run(const BoundFormula& formula, const Scaling& scaling, Sums sums, bool write) const;

  // The tally of the weights alone.
  Tally weigh() const;

 private:
  template <class T>
  Tally run_chunk(const Step* loss, const Step* weight, bool write, std::int64_t begin,
                  std::int64_t end) const;
  template <class T> bool kernel_streams() const;
  // Without `z`, the step sums the weights alone.
  template <class T>
  void rescue(const Step& step, const T* z, bool write, std::int64_t begin, std::int64_t count,
              Total& total, Tally& tally) const;

  const Target& target_;
  const Traversal& traversal_;
  Source y_, z_, weight_;
  Operand values_, grad_, hess_;
  bool single_, overwrites_z_;
};

}  // namespace fusedloss
