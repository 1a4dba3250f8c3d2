// Which order of axes each tensor would like in memory. Convolutions give and ask for channels-last,
// and most other nodes follow their operands.
#pragma once

#include "passes/strides.h"

namespace kiln {

/// The axis of `node`'s operand number `index` that should have stride 1, if its kernels depend on that.
std::optional<int> contiguous_axis_wanted(const Value& node, size_t index);

/// For each of `nodes` (in topological order, without constants), the view it would have if nothing
/// placed it inside another tensor. The views name no buffer.
std::unordered_map<Value, View> preferred_layouts(const Values& nodes, const Bindings& typical);

}  // namespace kiln
