#pragma once

#include "ops/elementwise.h"

namespace kiln {

/// [..., M, K] times [..., K, N]. Both have rank 2 or more, and the leading axes broadcast.
struct MatMul final : FusableOp<MatMul, 2> {
  KILN_PRIMITIVE_METHODS;
};

/// softmax(scale * q k' + mask) v, for q [..., Sq, D], k [..., Sk, D] and v [..., Sk, Dv] with the same
/// leading axes. The optional fourth operand, a float mask, broadcasts to [..., Sq, Sk].
struct Attention final : Op {
  /// D and Dv are constants no larger than this.
  static constexpr int64_t kLargestHead = 256;

  float scale = 1;
  /// A query whose every score is minus infinity gives zeros instead of NaN.
  bool zero_masked_rows = false;
  float gain = 1;  ///< Multiplies the result, which can then be stored as levels.

  KILN_PRIMITIVE_METHODS;
};

namespace ops {

Value matmul(const Value& a, const Value& b);
Value attention(const Value& q, const Value& k, const Value& v, const Value& mask, float scale,
                bool zero_masked_rows = false);

}  // namespace ops
}  // namespace kiln
