// What several passes need to build their result.
#pragma once

#include "graph/graph.h"

namespace kiln::passes {

/// The types that tensor cores and fused kernels take.
constexpr bool is_f32_or_f16(DType dtype) { return dtype == DType::F32 || dtype == DType::F16; }

/// Whether it is a product of levels.
bool multiplies_levels(const Value& value);

/// Whether fusing `earlier` into `later` would store floats where levels were. It is put off until `later` has
/// had the chance to join its own readers.
inline bool widens_levels(const Value& earlier, const Value& later) {
  return is_levels(earlier.dtype()) && !is_levels(later.dtype());
}

/// A node that computes the run-time `value` another way. It keeps the type and label, where a shape rule
/// might spell an equal size differently.
Value recompute(const Value& value, std::shared_ptr<const Op> op, Values inputs);

/// The new node for each old one, for a pass that studies the whole graph before it builds.
class Replacements {
 public:
  void set(const Value& old, Value replacement);
  /// Rebuilds `old` on the replacements of its inputs.
  void keep(const Value& old);

  /// A node with no replacement stands for itself.
  Value operator[](const Value& old) const;
  Values operator[](Values old) const;
  Graph applied_to(Graph graph) const;

 private:
  std::unordered_map<Value, Value> map_;
};

}  // namespace kiln::passes
