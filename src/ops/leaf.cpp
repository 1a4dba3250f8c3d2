#include "ops/leaf.h"

#include <numeric>

#include "ops/rules.h"

namespace kiln {

std::string Input::name() const { return "input"; }

TensorType Input::infer(const Values& inputs, Guards& guards) const {
  rules::operand_count(*this, inputs, 0);
  rules::sizes(type.shape, guards);
  return type;
}

void Input::reference(const Operands&) const {
  fail(ErrorCode::Internal, "input {} is supplied by the caller, and cannot be computed", index);
}

std::string Constant::name() const { return "constant"; }

TensorType Constant::infer(const Values& inputs, Guards&) const {
  rules::operand_count(*this, inputs, 0);
  return {tensor.dtype(), to_shape(tensor.shape())};
}

void Constant::reference(const Operands& operands) const { copy(tensor.view(), operands.output); }

std::string DimValues::name() const { return "dim_values"; }

TensorType DimValues::infer(const Values& inputs, Guards&) const {
  rules::operand_count(*this, inputs, 0);
  rules::require(element_count(shape) == std::ssize(values), "{} sizes do not fill a tensor of shape {}",
                 values.size(), to_text(shape));
  return {dtype, to_shape(shape)};
}

void DimValues::reference(const Operands& operands) const {
  copy(Tensor::from_integers(dtype, shape, evaluate(values, operands.bindings)).view(), operands.output);
}

std::string Iota::name() const { return "iota"; }

TensorType Iota::infer(const Values& inputs, Guards& guards) const {
  rules::operand_count(*this, inputs, 0);
  guards.at_least(length, 0, "the range's length");
  return {DType::I64, {length}};
}

void Iota::reference(const Operands& operands) const {
  const Tensor result(DType::I64, operands.output.shape);
  const std::span<int64_t> values = result.elements<int64_t>();
  std::iota(values.begin(), values.end(), int64_t{0});
  copy(result.view(), operands.output);
}

namespace ops {

Value input(int index, DType dtype, Shape shape) {
  Input op;
  op.index = index;
  op.type = {dtype, std::move(shape)};
  return apply_op(std::move(op), {});
}

Value constant(Tensor tensor, std::string weight_name) {
  Constant op;
  op.tensor = std::move(tensor);
  op.weight_name = std::move(weight_name);
  return apply_op(std::move(op), {});
}

Value scalar(double value, DType dtype) { return constant(Tensor::from_reals(dtype, {}, {value})); }

Value dim_values(std::vector<Dim> values, Extents shape, DType dtype) {
  if (is_static(values)) return constant(Tensor::from_integers(dtype, std::move(shape), evaluate(values)));
  DimValues op;
  op.values = std::move(values);
  op.shape = std::move(shape);
  op.dtype = dtype;
  return apply_op(std::move(op), {});
}

Value iota(Dim length) {
  Iota op;
  op.length = std::move(length);
  return apply_op(std::move(op), {});
}

}  // namespace ops
}  // namespace kiln
