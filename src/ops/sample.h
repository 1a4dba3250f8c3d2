// Primitives whose every result element is read from a computed place in the operand.
#pragma once

#include "ops/elementwise.h"
#include "ops/resample.h"

namespace kiln {

/// Resamples each axis in `axes`, one after another. Only nearest takes integers.
struct Resize final : Op {
  struct Axis {
    int axis = 0;
    Dim size;
    float scale = 0;  ///< The model's own factor; zero means size / the operand's size.
  };
  std::vector<Axis> axes;
  scalar::Resampling how;

  /// How many entries of a Taps count.
  int taps() const;
  /// What each of the `out` positions on `axis` reads from the operand's `in`.
  std::vector<scalar::Taps> taps_along(const Axis& axis, int64_t in, int64_t out) const;
  KILN_PRIMITIVE_METHODS;
};

/// Operands: x, and the constant as a tensor of rank 0. One pad before and after each axis; a negative
/// pad crops.
struct Pad final : Op {
  scalar::PadMode mode = scalar::PadMode::Constant;
  Shape before;
  Shape after;

  bool varies() const override { return !is_static(before); }
  KILN_PRIMITIVE_METHODS;
};

/// ONNX's GatherElements: result[..., i, ...] = data[..., indices[..., i, ...], ...]. Negative indices
/// count from the end. An index out of range throws InvalidArgument.
struct Gather final : Op {
  int axis = 0;
  KILN_PRIMITIVE_METHODS;
};

namespace ops {

Value resize(const Value& x, std::vector<Resize::Axis> axes, const scalar::Resampling& how);
Value pad(const Value& x, Shape before, Shape after, scalar::PadMode mode, const Value& constant);
Value gather_elements(const Value& data, const Value& indices, int axis);
/// ONNX's Gather, as gather_elements between views.
Value take(const Value& data, const Value& indices, int axis);

}  // namespace ops
}  // namespace kiln
