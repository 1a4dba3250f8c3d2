#pragma once

#include "graph/node.h"

namespace kiln {

/// The node's primitive on other operands, with `change` applied to each size among its attributes.
/// It is not for an Input or a pause.
Value with_new_sizes(const Value& value, Values inputs, const std::function<Dim(const Dim&)>& change);

}  // namespace kiln
