// Reductions, normalisations and matrix products.
#include <algorithm>
#include <array>
#include <cmath>

#include "onnx/export/spelling.h"
#include "onnx/helpers.h"
#include "ops/cumulative.h"
#include "ops/top_k.h"

namespace kiln::onnx {
namespace {

/// The same primitive on 64-bit integers.
Value on_wide_operands(const Value& value) {
  Values inputs;
  for (const Value& input : value->inputs) inputs.push_back(ops::cast(input, DType::I64));
  return ops::cast(make_node(value->op, std::move(inputs)), value.dtype());
}

Value normalized_by_arithmetic(const Normalize& op, const Value& operand) {
  Value x = widened(operand);
  if (op.centre) x = x - ops::reduce(Reduce::Mean, x, op.axes);
  const Value variance = ops::reduce(Reduce::Mean, x * x, op.axes);
  return ops::cast(x / unary(Fn::Sqrt, variance + scalar_like(x, op.epsilon)), operand.dtype());
}

Value attended_by_products(const Attention& op, const Value& value) {
  Value scores = scaled(ops::matmul(value.input(0), ops::transpose_matrices(value.input(1))), op.scale);
  if (value->inputs.size() > 3) scores = scores + ops::cast(value.input(3), scores.dtype());
  const int last = scores.rank() - 1;
  Value weights = ops::softmax(scores, last);
  if (op.zero_masked_rows) {
    const Value is_masked = equal(ops::reduce(Reduce::Max, scores, {last}), scalar_like(scores, -INFINITY));
    weights = where(is_masked, scalar_like(weights, 0), weights);
  }
  return scaled(ops::matmul(weights, value.input(2)), op.gain);
}

Spelling cumulative_spelling(const Cumulative& op, const Value& x) {
  if (op.multiplies) fail(ErrorCode::Unsupported, "Kiln cannot write a cumulative product as ONNX");
  return Spelling{"CumSum", {x, size_value(op.axis)}}
      .integer("exclusive", op.exclusive)
      .integer("reverse", op.reverse);
}

}  // namespace

Spelling reduction_spelling(const Value& reduced, bool keeps_axes, const ExportContext& context) {
  constexpr std::array kOperators{"ReduceSum", "ReduceMean", "ReduceProd", "ReduceMax",
                                  "ReduceMin", "ArgMax",     "ArgMin"};
  const Reduce& op = *reduced.as<Reduce>();
  const Value& x = reduced.input(0);
  if (op.axes.empty()) return Spelling::as(x);
  if (keeps_axes && op.kind == Reduce::Mean && x.dtype() == DType::F32 && x.rank() == 4 &&
      op.axes == axis_range(2, 4)) {
    return {"GlobalAveragePool", {x}};
  }
  Spelling spelling{kOperators.at(op.kind), {x}};
  if (op.kind >= Reduce::ArgMax) {
    spelling.integer("axis", op.axes[0]);
  } else if (op.kind == Reduce::Sum || context.opset >= 18) {
    spelling.inputs.push_back(axis_list(op.axes));
  } else {
    spelling.integers("axes", {op.axes.begin(), op.axes.end()});
  }
  return spelling.integer("keepdims", keeps_axes);
}

std::optional<Spelling> spell_rows(const Value& value, const ExportContext& context) {
  if (const auto* op = value.as<Normalize>())
    return Spelling::as(normalized_by_arithmetic(*op, value.input(0)));
  if (const auto* op = value.as<Attention>()) return Spelling::as(attended_by_products(*op, value));
  if (const auto* op = value.as<BatchNorm>())
    return Spelling{"BatchNormalization", value->inputs}.real("epsilon", op->epsilon);
  if (const auto* op = value.as<Softmax>())
    return Spelling{op->log ? "LogSoftmax" : "Softmax", value->inputs}.integer("axis", op->axis);

  if (!value.as<Reduce>() && !value.as<MatMul>() && !value.as<Cumulative>() && !value.as<TopK>())
    return std::nullopt;
  const Value& x = value.input(0);
  if (!has_arithmetic(x.dtype())) return Spelling::as(on_wide_operands(value));
  if (value.as<Reduce>()) return reduction_spelling(value, true, context);
  if (const auto* op = value.as<Cumulative>()) return cumulative_spelling(*op, x);
  if (const auto* op = value.as<TopK>()) {
    return Spelling{.op = "TopK", .inputs = {x, size_list({op->count})}, .output_index = 1}
        .integer("axis", op->axis)
        .integer("largest", op->largest);
  }
  return Spelling{"MatMul", value->inputs};
}

}  // namespace kiln::onnx
