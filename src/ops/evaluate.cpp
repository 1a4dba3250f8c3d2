#include "ops/evaluate.h"

#include "core/error.h"
#include "graph/walk.h"
#include "ops/leaf.h"
#include "ops/view.h"

namespace kiln {
namespace {

const Tensor& given_input(const Input& op, const Extents& shape, std::span<const Tensor> inputs) {
  if (op.index < 0 || op.index >= std::ssize(inputs)) {
    fail(ErrorCode::InvalidArgument, "input {} is needed, but only {} were given", op.index, inputs.size());
  }
  const Tensor& given = inputs[op.index];
  if (given.dtype() != op.type.dtype || given.shape() != shape) {
    fail(ErrorCode::InvalidArgument, "input {} must be {} {}, but is {} {}", op.index, op.type.dtype,
         to_text(shape), given.dtype(), to_text(given.shape()));
  }
  return given;
}

Tensor compute(const Value& value, const std::vector<Tensor>& operands, std::span<const Tensor> inputs,
               const Bindings& bindings) {
  const Extents shape = evaluate(value.shape(), bindings);
  if (const auto* input = value.as<Input>()) return given_input(*input, shape, inputs);
  if (const auto* leaf = value.as<Constant>(); leaf && leaf->tensor.dtype() == value.dtype())
    return leaf->tensor;
  if (value.as<Reshape>() && operands[0].dtype() == value.dtype()) {
    return {value.dtype(), shape, operands[0].data(), std::make_shared<Tensor>(operands[0])};
  }

  Tensor result(value.dtype(), shape);
  if (result.size() == 0) return result;
  std::vector<TensorView> views;
  for (const Tensor& operand : operands) views.push_back(operand.view());
  value->op->reference({views, result.view(), bindings});
  return result;
}

}  // namespace

std::vector<Tensor> evaluate(const Values& roots, std::span<const Tensor> inputs, const Bindings& bindings) {
  return compute_in_order<Tensor>(roots, [&](const Value& value, const std::vector<Tensor>& operands) {
    check_guards(value->guards, bindings);
    try {
      return compute(value, operands, inputs, bindings);
    } catch (const Error& error) {
      if (value->label.empty()) throw;
      fail(error.code(), "at {}: {}", value->label, error.what());
    }
  });
}

Tensor evaluate_constant(const Value& value) {
  if (!value->constant) fail(ErrorCode::Internal, "the result of {} is not a constant", value->op->name());
  return evaluate(Values{value}, {}, {})[0];
}

std::optional<double> scalar_value(const Value& value) {
  if (!value->constant || element_count(value.shape()) != 1) return std::nullopt;
  return evaluate_constant(value).to_reals()[0];
}

}  // namespace kiln
