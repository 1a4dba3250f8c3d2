// The passes that only training needs.
#pragma once

#include "graph/graph.h"

namespace kiln::passes {

/// Gradients sum many terms into few results. This does such a sum in two steps, so that about `width` threads
/// can share it. With `for_any_shape`, which sums are split does not depend on their sizes. Without it, a sum
/// also takes in the formula that makes its terms.
Graph split_long_sums(const Graph& graph, int64_t width, bool for_any_shape);

/// Multiplies in F16, and stores activations and their gradients so. Sums, losses, outputs and whatever is
/// computed from the input `exact` stay F32.
Graph mix_precision(const Graph& graph, const Value& exact);

}  // namespace kiln::passes
