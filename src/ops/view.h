// Primitives that only rearrange elements. The scheduler turns them into strides, so most cost nothing.
#pragma once

#include "ops/elementwise.h"

namespace kiln {

struct Reshape final : Op {
  Shape shape;
  KILN_PRIMITIVE_METHODS;
};

/// Axis i of the result is axis permutation[i] of the operand.
struct Transpose final : Op {
  std::vector<int> permutation;
  KILN_PRIMITIVE_METHODS;
};

/// `length` elements of one axis: start, start + step, ... All must lie inside the operand.
struct Slice final : Op {
  int axis = 0;
  Dim start;
  Dim length;
  int64_t step = 1;

  bool varies() const override { return !start.is_constant(); }
  KILN_PRIMITIVE_METHODS;
};

/// Broadcasts the operand to exactly `shape`.
struct Expand final : Op {
  Shape shape;
  KILN_PRIMITIVE_METHODS;
};

struct Concat final : Op {
  int axis = 0;
  KILN_PRIMITIVE_METHODS;
};

/// Reshape, Transpose, Slice or Expand.
bool is_view(const Value& value);

// Each returns its operand where it would change nothing. Axes are not negative.
namespace ops {

Value reshape(const Value& x, Shape shape);
Value transpose(const Value& x, std::vector<int> permutation);
/// Swaps the last two axes.
Value transpose_matrices(const Value& x);
Value slice(const Value& x, int axis, Dim start, Dim length, int64_t step = 1);
Value expand(const Value& x, Shape shape);
Value concat(Values parts, int axis);

}  // namespace ops
}  // namespace kiln
