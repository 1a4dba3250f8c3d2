// Primitives with no operands.
#pragma once

#include "ops/elementwise.h"

namespace kiln {

struct Input final : Op {
  int index = 0;
  TensorType type;

  bool varies() const override { return true; }
  KILN_PRIMITIVE_METHODS;
};

struct Constant final : Op {
  Tensor tensor;
  std::string weight_name;  ///< The model's name for it; empty for a scalar, and for what Kiln made.
  /// Keeps a constant of one element from becoming a literal, so that layers which differ in it share a kernel.
  bool is_data = false;

  KILN_PRIMITIVE_METHODS;
};

/// Sizes as data: a small integer tensor whose elements depend on the inputs' shapes.
struct DimValues final : Op {
  std::vector<Dim> values;
  Extents shape;
  DType dtype = DType::I64;

  bool varies() const override { return !is_static(values); }
  KILN_PRIMITIVE_METHODS;
};

/// 0, 1, ..., length - 1, as I64.
struct Iota final : Op {
  Dim length;

  KILN_PRIMITIVE_METHODS;
};

namespace ops {

Value input(int index, DType dtype, Shape shape);
Value constant(Tensor tensor, std::string weight_name = {});
/// A constant of rank 0.
Value scalar(double value, DType dtype);
/// Gives a Constant if every value is known.
Value dim_values(std::vector<Dim> values, Extents shape, DType dtype = DType::I64);
Value iota(Dim length);

}  // namespace ops
}  // namespace kiln
