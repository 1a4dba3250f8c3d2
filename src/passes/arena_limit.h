// The two ways in which schedule() brings an arena nearer to the tensors that are alive at once.
#pragma once

#include "passes/program.h"

namespace kiln {

inline constexpr size_t kLeastSaving = 64 << 10;  ///< Fewer bytes are not worth a copy.

/// Measures a program's memory at whichever of the shapes needs most.
class Gauge {
 public:
  Gauge(const Bindings& typical, ArenaUse use);

  const ArenaUse& use() const { return use_; }
  const Bindings& largest_shape(const Program& program) const;
  size_t arena(const Program& program) const;
  /// What the arena should not exceed.
  size_t limit(const Program& program) const;

 private:
  ArenaUse use_;  ///< Its shapes include the typical one.
};

/// Copies some parts into their concatenations, to bring the arena down to `limit`. Nothing if no copy helps.
std::optional<Program> with_copies(const Graph& graph, const Bindings& typical, const Gauge& gauge,
                                   size_t limit);

/// The same steps, in an order that holds at most `most` bytes of buffers at the program's largest shape.
/// Nothing if a bounded search finds none.
std::optional<Program> with_tighter_order(const Program& program, const Gauge& gauge, size_t most);

}  // namespace kiln
