// Runs graphs with the reference kernels: for folding constants, and as the oracle in tests.
#pragma once

#include <optional>

#include "graph/graph.h"

namespace kiln {

/// `inputs` are indexed as Input::index. Intermediate tensors are freed as soon as they are dead.
std::vector<Tensor> evaluate(const Values& roots, std::span<const Tensor> inputs, const Bindings& bindings);

/// The value of a node that is `constant`. It may share memory with a weight, so it is read-only.
Tensor evaluate_constant(const Value& value);

/// The value of a constant node with one element.
std::optional<double> scalar_value(const Value& value);

}  // namespace kiln
