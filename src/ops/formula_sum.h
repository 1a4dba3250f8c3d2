#pragma once

#include "ops/elementwise.h"

namespace kiln {

/// The sums or means over `axes` (ascending) of a formula of F32, whose values are never stored. The operands
/// all have one shape, and the rank is kept. Only a pass makes it.
struct FormulaSum final : Op {
  Expr expr;
  std::vector<int> axes;
  bool averages = false;

  KILN_PRIMITIVE_METHODS;
};

}  // namespace kiln
