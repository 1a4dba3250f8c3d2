#pragma once

#include "ops/elementwise.h"

namespace kiln {

/// (x - mean) / sqrt(variance + epsilon) over `axes` (ascending). Without `centre` the mean is taken as
/// zero, which is RMS normalisation. Scale and shift are ordinary arithmetic, fused as the epilogue.
struct Normalize final : FusableOp<Normalize, 1> {
  std::vector<int> axes;
  float epsilon = 1e-5F;
  bool centre = true;

  KILN_PRIMITIVE_METHODS;
};

/// Operands: x [N, C, ...], then scale, shift, mean and variance, each [C]. A pass rewrites it as
/// arithmetic, so no back end sees it.
struct BatchNorm final : Op {
  float epsilon = 1e-5F;

  KILN_PRIMITIVE_METHODS;
};

namespace ops {

Value normalize(const Value& x, std::vector<int> axes, float epsilon, bool centre = true);
Value batch_norm(const Value& x, const Value& scale, const Value& shift, const Value& mean,
                 const Value& variance, float epsilon);

}  // namespace ops
}  // namespace kiln
