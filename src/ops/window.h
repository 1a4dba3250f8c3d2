// Convolution and pooling, on [N, C, spatial...] with one to three spatial axes.
#pragma once

#include "ops/elementwise.h"

namespace kiln {

/// How a window slides along one spatial axis.
struct WindowAxis {
  int64_t size = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  Dim pad_before;
  Dim pad_after;

  int64_t span() const { return (size - 1) * dilation + 1; }
};
using Window = std::vector<WindowAxis>;

/// Operands: x [N, C, ...] and weights [O, C / groups, window...]. A bias is an addition, fused later.
/// Transposed, the weights are [C, O / groups, window...] and the padding crops the result:
/// out = (in - 1) * stride + span - pad_before - pad_after, where a pad may be negative.
struct Conv final : FusableOp<Conv, 2> {
  Window window;
  int64_t groups = 1;
  bool transposed = false;

  bool varies() const override;
  KILN_PRIMITIVE_METHODS;
};

/// Average divides by the number of elements inside the input, and PaddedAverage by the number inside
/// the input and its padding. With `ceil_mode` the last window may overhang the padding, but it starts
/// before the input ends.
struct Pool final : Op {
  enum Kind { Max, Average, PaddedAverage };
  Kind kind = Max;
  Window window;
  bool ceil_mode = false;

  bool varies() const override;
  KILN_PRIMITIVE_METHODS;
};

namespace ops {

Value conv(const Value& x, const Value& weights, Window window, int64_t groups = 1);
Value conv_transpose(const Value& x, const Value& weights, Window window, int64_t groups = 1);
Value pool(Pool::Kind kind, const Value& x, Window window, bool ceil_mode = false);

}  // namespace ops
}  // namespace kiln
