// The choice among the instruction sets that this build and this CPU offer.
#pragma once

#include <string>
#include <vector>

#include "kernels/dtype.hpp"
#include "kernels/moments.hpp"
#include "kernels/pointwise.hpp"
#include "kernels/products.hpp"
#include "kernels/rows.hpp"
#include "kernels/scans.hpp"

namespace fusedloss {

struct Target {
  const char* name;
  const Converters& converters;
  const Transposers& transposers;
  const PointwiseKernels* pointwise;
  const MulticlassKernels* multiclass;
  const MomentKernels& moments;
  const ProductKernels& products;
  const ScanKernels& scans;
};

// Fastest first.
std::vector<std::string> available_isas();

// Throws std::invalid_argument unless the set is available.
void select_isa(const std::string& name);

// The fastest set, until another is selected.
const Target& current_target();

}  // namespace fusedloss
