#pragma once

#include "passes/program.h"

namespace kiln {

/// Where buffers lie in one arena, for one shape.
struct MemoryPlan {
  static constexpr size_t kAlignment = 256;

  std::vector<size_t> offsets;  ///< In bytes, by buffer; meaningless for one that is not in the arena.
  size_t bytes = 0;
  size_t bytes_without_reuse = 0;
};

/// Whether the model's inputs and outputs are in the arena, where nothing reuses their memory, or in the
/// caller's own tensors.
enum class Ports { InArena, Elsewhere };

/// Places the scratch buffers so that only those that are never alive together overlap.
MemoryPlan plan_memory(const Program& program, const Bindings& bindings, Ports ports);

}  // namespace kiln
