// The operators that other tools expect, where Kiln has several primitives.
#include "onnx/export/spelling.h"
#include "onnx/helpers.h"

namespace kiln::onnx {
namespace {

using Idiom = std::optional<Spelling>;

/// The value of a constant of rank 0 that is no weight.
std::optional<double> plain_number(const Value& value) {
  const auto* constant = value.as<Constant>();
  if (!constant || value.rank() != 0 || !constant->weight_name.empty()) return std::nullopt;
  return constant->tensor.to_reals()[0];
}

/// `operand` as a vector, if it has one element for each channel of `x`; otherwise null.
Value channel_vector(const Value& operand, const Value& x) {
  Shape shape(x.rank() - 1, 1);
  shape[0] = x.dim(1);
  if (operand.shape() != shape && operand.shape() != joined({1}, shape)) return {};
  return ops::reshape(operand, {x.dim(1)});
}

Idiom gemm_idiom(const Value& product, const Value& bias) {
  if (!product.as<MatMul>() || product.rank() != 2) return std::nullopt;
  const Value& weights = product.input(1);
  const bool is_transposed = weights.as<Transpose>() != nullptr;
  if (!bias && !is_transposed) return std::nullopt;
  return Spelling{"Gemm", {product.input(0), is_transposed ? weights.input(0) : weights, bias}}.integer(
      "transB", is_transposed);
}

/// `scale` and `shift` may be null.
Idiom normalization_idiom(const Value& normalized, const Value& scale, const Value& shift) {
  const auto* op = normalized.as<Normalize>();
  if (!op || !op->centre || op->axes.empty() || op->axes != axis_range(op->axes[0], normalized.rank()))
    return std::nullopt;
  const Value& x = normalized.input(0);
  const Shape row = sizes_between(x, op->axes[0], x.rank());
  if ((!scale || scale.shape() == row) && (!shift || shift.shape() == row)) {
    return Spelling{"LayerNormalization", {x, scale ? scale : ops::expand(scalar_like(x, 1), row), shift}}
        .integer("axis", op->axes[0] - x.rank())
        .real("epsilon", op->epsilon);
  }
  if (op->axes[0] != 2 || !scale || !shift) return std::nullopt;
  const Value scales = channel_vector(scale, x), shifts = channel_vector(shift, x);
  if (!scales || !shifts) return std::nullopt;
  return Spelling{"InstanceNormalization", {x, scales, shifts}}.real("epsilon", op->epsilon);
}

Idiom bias_idiom(const Value& layer, const Value& bias, const ExportContext& context) {
  if (layer.as<Conv>()) {
    const Value vector = channel_vector(bias, layer);
    Idiom conv = spell_window(layer, context);
    if (!vector || !conv || conv->op.empty()) return std::nullopt;
    conv->inputs.push_back(vector);
    return conv;
  }
  if (function_of(layer) == Fn::Mul && context.has_one_use(layer.input(0)) &&
      layer.shape() == layer.input(0).shape())
    return normalization_idiom(layer.input(0), layer.input(1), bias);
  if (layer.as<MatMul>()) return bias.rank() == 1 ? gemm_idiom(layer, bias) : std::nullopt;
  return normalization_idiom(layer, {}, bias);
}

/// x where it is positive, and elsewhere f(x) * alpha, for the two usual f.
Idiom rectifier_idiom(const Value& value) {
  const Value& test = value.input(0);
  if (function_of(test) != Fn::Less || value.dtype() == DType::F64) return std::nullopt;
  const size_t side = plain_number(test.input(0)) == 0 ? 1 : 0;
  const Value& x = test.input(side);
  if (plain_number(test.input(1 - side)) != 0 || value.input(2 - side) != x) return std::nullopt;
  const Value& negative = value.input(1 + side);
  const bool is_scaled = function_of(negative) == Fn::Mul;
  const std::optional<double> alpha = is_scaled ? plain_number(negative.input(1)) : 1;
  const Value& inner = is_scaled ? negative.input(0) : negative;
  if (!alpha) return std::nullopt;
  if (inner == x) return Spelling{"LeakyRelu", {x}}.real("alpha", *alpha);
  if (function_of(inner) != Fn::Expm1) return std::nullopt;
  const Value& power = inner.input(0);
  const bool is_capped =
      function_of(power) == Fn::Min && power.input(0) == x && plain_number(power.input(1)) == 0;
  if (power != x && !is_capped) return std::nullopt;
  return Spelling{"Elu", {x}}.real("alpha", *alpha);
}

/// The number in `x + number` or its like, where `fn` is the function.
std::optional<double> number_in(const Value& value, Fn fn) {
  return function_of(value) == fn ? plain_number(value.input(1)) : std::nullopt;
}

Idiom clip_idiom(const Value& raised, const Value& high) {
  if (!number_in(raised, Fn::Max) || !plain_number(high)) return std::nullopt;
  const Value& x = raised.input(0);
  const std::optional<double> offset = number_in(x, Fn::Add);
  const std::optional<double> slope = offset ? number_in(x.input(0), Fn::Mul) : std::nullopt;
  if (!offset || !slope || number_in(raised, Fn::Max) != 0 || plain_number(high) != 1 ||
      x.dtype() == DType::F64)
    return Spelling{"Clip", {x, raised.input(1), high}};
  return Spelling{"HardSigmoid", {x.input(0).input(0)}}.real("alpha", *slope).real("beta", *offset);
}

/// A reduction whose axes are then dropped.
Idiom dropped_axes_idiom(const Value& value, const ExportContext& context) {
  const Value& reduced = value.input(0);
  const auto* op = reduced.as<Reduce>();
  if (!op || !context.has_one_use(reduced) || drop_axes(reduced, op->axes).shape() != value.shape() ||
      !has_arithmetic(reduced.input(0).dtype())) {
    return std::nullopt;
  }
  if (op->kind == Reduce::Mean && reduced.rank() == 4 && op->axes == axis_range(2, 4)) return std::nullopt;
  return reduction_spelling(reduced, false, context);
}

}  // namespace

std::optional<Spelling> spell_idiom(const Value& value, const ExportContext& context) {
  if (value.as<Reshape>()) return dropped_axes_idiom(value, context);
  if (!is_float(value.dtype())) return std::nullopt;
  if (value.as<MatMul>()) return gemm_idiom(value, {});
  if (value.as<Normalize>()) return normalization_idiom(value, {}, {});

  const std::optional<Fn> fn = function_of(value);
  if (fn == Fn::Where) return rectifier_idiom(value);
  if (!fn || value->inputs.size() != 2) return std::nullopt;
  const Value& first = value.input(0);
  const Value& second = value.input(1);
  if (!context.has_one_use(first) || first.shape() != value.shape()) return std::nullopt;
  if (fn == Fn::Add) return bias_idiom(first, second, context);
  if (fn == Fn::Mul) return normalization_idiom(first, second, {});
  return fn == Fn::Min ? clip_idiom(first, second) : std::nullopt;
}

}  // namespace kiln::onnx
