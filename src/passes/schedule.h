#pragma once

#include <unordered_set>

#include "passes/program.h"

namespace kiln {

/// The nodes that are not constants, in the order of their steps in schedule_with().
Values scheduled_nodes(const Graph& graph);

/// As schedule(), in the graph's order and with its choice made: the tensors in `apart` are copied into the
/// concatenations that they are part of, and others are written there directly where they can be.
Program schedule_with(const Graph& graph, const Bindings& typical, const std::unordered_set<Value>& apart);

}  // namespace kiln
