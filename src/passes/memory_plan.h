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

/// Whether `buffer` lies in the arena.
bool is_in_arena(const Buffer& buffer, Ports ports);
/// What `elements` of `buffer` take in the arena.
size_t padded_bytes(const Buffer& buffer, int64_t elements);

/// Places the buffers so that only those that are never alive together overlap.
MemoryPlan plan_memory(const Program& program, const Bindings& bindings, Ports ports);

/// The largest set of tensors that are alive at once; no plan is smaller. Each part of a concatenation
/// counts on its own, though a plan holds their one buffer from the first part to the last reading.
size_t bytes_alive(const Program& program, const Bindings& bindings, Ports ports);

}  // namespace kiln
