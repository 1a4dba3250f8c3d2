// The kernels that serve a step at the shapes which were not tuned.
#pragma once

#include "backend/cuda/lower.h"

namespace kiln::cuda {

/// A few kernels, each right at any shape, that between them suit sizes from far below the lowering's opt shape
/// to far above it. Each has a cost, and the cheapest at a shape is the one to run. Sizes far above those of
/// `largest` are left out, if it lists any.
std::vector<Kernel> general_kernels(Lowering& lowering, size_t step, const std::vector<Bindings>& largest);

}  // namespace kiln::cuda
