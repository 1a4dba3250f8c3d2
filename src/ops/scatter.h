#pragma once

#include "ops/elementwise.h"

namespace kiln {

/// ONNX's ScatterElements: the data, with updates[..., i, ...] combined into [..., indices[..., i, ...], ...].
/// Operands: data, indices, and updates of the indices' shape. Indices are read as Gather reads them.
/// Updates of one element are applied in order, but on a GPU only in the deterministic mode.
///
/// As a step it works in place: the scheduler puts the data in the output, which is then also the first input.
struct Scatter final : Op {
  enum Kind { Replace, Add, Mul, Min, Max };
  Kind kind = Replace;
  int axis = 0;

  KILN_PRIMITIVE_METHODS;
};

namespace ops {

Value scatter(Scatter::Kind kind, const Value& data, const Value& indices, const Value& updates, int axis);

}  // namespace ops
}  // namespace kiln
