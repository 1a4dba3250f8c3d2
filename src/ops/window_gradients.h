// The two gradients of convolution and pooling that no other primitive computes well.
#pragma once

#include "ops/window.h"

namespace kiln {

/// Operands: a convolution's input [N, C, ...], and the gradient of its result [N, O, ...]. The result is
/// [parts, O, C / groups, window...], whose sum over the first axis is the gradient of the weights. Each part
/// covers part_pixels() of the batch's output pixels, which lets many threads share one long sum.
struct WeightGradient final : Op {
  Window window;
  int64_t groups = 1;
  int64_t parts = 1;

  static Dim part_pixels(const Dim& pixels, const Dim& parts) { return ceil_div(pixels, parts * 64) * 64; }
  KILN_PRIMITIVE_METHODS;
};

/// The gradient of a Pool's input. Operands: the gradient of its result, and for Max its input. The first of
/// the greatest elements in a window gets all of that window's gradient.
struct PoolGradient final : Op {
  Pool::Kind kind = Pool::Max;
  Window window;
  Shape shape;  ///< Of that input.

  KILN_PRIMITIVE_METHODS;
};

namespace ops {

/// Has the weights' own shape.
Value weight_gradient(const Value& x, const Value& upstream, Window window, int64_t groups = 1);
Value pool_gradient(const Value& pooled, const Value& upstream);

}  // namespace ops
}  // namespace kiln
