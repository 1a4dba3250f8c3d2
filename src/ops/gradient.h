// Gradients are more primitives, so every pass and back end serves them too.
#pragma once

#include "graph/node.h"

namespace kiln {

/// The gradient of each of `sources`, given that of `result`; or null where none reaches it. No source may be
/// computed from another. Throws Unsupported, naming the primitive, if one on the way has no rule.
Values gradients(const Value& result, const Value& upstream, const Values& sources);

/// The rule of one primitive for one operand, which is of floats. It gives null for a gradient of zero.
Value operand_gradient(const Value& node, size_t operand, const Value& upstream);

namespace ops {

/// A constant of rank 0 that never becomes a literal, so that another value needs no other kernel.
Value number(double value, DType dtype);
/// The same for a size.
Value count(const Dim& size, DType dtype);

}  // namespace ops
}  // namespace kiln
