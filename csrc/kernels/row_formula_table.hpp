// What is known of each row formula apart from any instruction set, in the catalogue's order.
#pragma once

#include <cstdint>
#include <string_view>

#include "formulas/row_formula.hpp"
#include "simd/unbounded.hpp"

namespace fusedloss {

// One valid row, read and written a piece at a time.
class RowAccess {
 public:
  static constexpr std::int64_t kPiece = 256;

  // `target` is left alone where the row has a label.
  virtual void read(std::int64_t first_class, std::int64_t count, double* z,
                    double* target) const = 0;
  virtual void write(std::int64_t first_class, std::int64_t count, const double* grad,
                     const double* hess) const = 0;

  double label = 0;
  bool has_label = false, wants_derivatives = false;

 protected:
  ~RowAccess() = default;
};

struct RowFormulaEntry {
  std::string_view name;
  int index;
  int parameter_count, cost;
  bool has_peak, stashes, saturates, needs_one_hot, takes_probabilities, takes_logits, has_factors;
  int sum_count[2];  // by whether the targets are class indices
  // The value of a row, however extreme. The derivatives are multiplied by `share`.
  Unbounded (*unbounded)(RowParameters, const RowAccess&, Unbounded share);
};

// Throws std::invalid_argument for an unknown name.
const RowFormulaEntry& find_row_formula(std::string_view name);

}  // namespace fusedloss
