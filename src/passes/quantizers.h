// QuantizeLinear and DequantizeLinear with one scale, as primitives that last only while integer products are
// being made.
#pragma once

#include "graph/graph.h"
#include "ops/elementwise.h"

namespace kiln::passes {

/// A value is (level - zero) * scale.
struct LevelFormat {
  DType dtype = DType::Q8;
  float scale = 1;
  int zero = 0;

  bool operator==(const LevelFormat&) const = default;
};

/// From F32 to levels.
struct Quantize final : Op {
  LevelFormat format;
  KILN_PRIMITIVE_METHODS;
};

/// From levels to F32.
struct Dequantize final : Op {
  LevelFormat format;
  KILN_PRIMITIVE_METHODS;
};

Value quantize(const Value& x, const LevelFormat& format);
Value dequantize(const Value& levels, const LevelFormat& format);

/// A number that kernels read as data, so that layers which differ only in their scales share a kernel.
Value scale_constant(double value);

/// Finds them among the formulas that the importer wrote.
Graph find_quantizers(const Graph& graph);

/// Turns them into formulas again, as few as can be: a scale joins those of the layer before it.
Graph spell_quantizers(const Graph& graph);

/// Whether each element of the result is one of the first operand's, chosen in a way that scaling keeps.
bool picks_elements(const Value& value);

}  // namespace kiln::passes
