#pragma once

#include "graph/node.h"

namespace kiln {

/// The gradient that flows from the Map `node` to one operand, in the node's own shape; or null if none does.
/// It is one formula, which works out again whatever it needs from the operands and the node's result.
Value formula_gradient(const Value& node, size_t operand, const Value& upstream);

}  // namespace kiln
