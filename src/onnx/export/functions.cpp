// Elementwise functions.
#include <algorithm>
#include <numbers>

#include "onnx/export/spelling.h"
#include "onnx/helpers.h"

namespace kiln::onnx {
namespace {

Value literal_of(const Instr& instr) {
  if (is_float(instr.type)) return ops::scalar(instr.real, instr.type);
  return ops::constant(Tensor::from_integers(instr.type, {}, {instr.integer}));
}

/// where(x < bound, bound, x) is a maximum, and where(bound < x, bound, x) a minimum.
Value chosen_by(const Value& test, const Value& bound, const Value& x) {
  if (function_of(test) == Fn::Less && bound.as<Constant>()) {
    if (test->inputs == Values{x, bound}) return ops::call(Fn::Max, {x, bound});
    if (test->inputs == Values{bound, x}) return ops::call(Fn::Min, {x, bound});
  }
  return where(test, bound, x);
}

Value one_step(const Instr& instr, Values arguments) {
  if (instr.fn == Fn::Cast) return ops::cast(arguments[0], instr.type);
  const std::span<Value> numbers = std::span(arguments).subspan(instr.fn == Fn::Where ? 1 : 0);
  DType common = instr.type;
  if (info_of(instr.fn).domain == Domain::Test) {
    common = numbers.front().dtype();
    if (common != numbers.back().dtype()) common = compute_type(common);
  }
  for (Value& number : numbers) number = ops::cast(number, common);
  if (instr.fn == Fn::Where) return chosen_by(ops::cast(arguments[0], DType::Bool), numbers[0], numbers[1]);
  return ops::cast(ops::call(instr.fn, std::move(arguments)), instr.type);
}

Value step_by_step(const Expr& expr, const Values& operands, const TensorType& type) {
  Values results;
  for (const Instr& instr : expr.code) {
    if (instr.fn == Fn::Operand) {
      results.push_back(ops::cast(operands[instr.integer], instr.type));
    } else if (instr.fn == Fn::Literal) {
      results.push_back(literal_of(instr));
    } else {
      Values arguments;
      for (int i = 0; i < info_of(instr.fn).arity; ++i) arguments.push_back(results[instr.args.at(i)]);
      results.push_back(one_step(instr, std::move(arguments)));
    }
  }
  return ops::expand(ops::cast(expr.empty() ? operands[0] : results.back(), type.dtype), type.shape);
}

/// Null where ONNX has no operator of just that meaning.
const char* operator_for(Fn fn) {
  using enum Fn;
  static const std::map<Fn, const char*> kOperators{
      {Add, "Add"},     {Sub, "Sub"},     {Mul, "Mul"},         {Div, "Div"},
      {Pow, "Pow"},     {Max, "Max"},     {Min, "Min"},         {Neg, "Neg"},
      {Abs, "Abs"},     {Sign, "Sign"},   {Relu, "Relu"},       {Equal, "Equal"},
      {Less, "Less"},   {IsNan, "IsNaN"}, {Where, "Where"},     {LessEqual, "LessOrEqual"},
      {Exp, "Exp"},     {Log, "Log"},     {Sqrt, "Sqrt"},       {Erf, "Erf"},
      {Floor, "Floor"}, {Ceil, "Ceil"},   {Round, "Round"},     {Sin, "Sin"},
      {Cos, "Cos"},     {Tan, "Tan"},     {Asin, "Asin"},       {Acos, "Acos"},
      {Atan, "Atan"},   {Sinh, "Sinh"},   {Cosh, "Cosh"},       {Tanh, "Tanh"},
      {Asinh, "Asinh"}, {Acosh, "Acosh"}, {Sigmoid, "Sigmoid"}, {Softplus, "Softplus"},
      {Atanh, "Atanh"}};
  return kOperators.contains(fn) ? kOperators.at(fn) : nullptr;
}

Value plus(const Value& x, double number) { return x + scalar_like(x, number); }

/// Near zero it is a series, because 1 + x would lose the digits.
Value log_of_one_plus(const Value& x) {
  const Value series = x * plus(x * plus(scaled(x, 1.0 / 3), -0.5), 1);
  const Value is_small = less(unary(Fn::Abs, x), scalar_like(x, x.dtype() == DType::F64 ? 1e-4 : 1e-2));
  return where(is_small, series, unary(Fn::Log, plus(x, 1)));
}

Value floored_remainder(const Value& a, const Value& b) {
  const Value rest = ops::call(Fn::Fmod, {a, b});
  return where(less(rest * unary(Fn::Sign, b), scalar_like(a, 0)), rest + b, rest);
}

/// The GELUs are as PyTorch exports them, which is what runtimes recognise.
Value from_simpler_functions(Fn fn, const Values& operands) {
  const Value& x = operands[0];
  switch (fn) {
    case Fn::Silu: return x * unary(Fn::Sigmoid, x);
    case Fn::Gelu: return scaled(x * plus(unary(Fn::Erf, x / scalar_like(x, std::numbers::sqrt2)), 1), 0.5);
    case Fn::GeluTanh: {
      const Value inner =
          scaled(x + scaled(x * x * x, 0.044715), std::numbers::sqrt2 * std::numbers::inv_sqrtpi);
      return scaled(x * plus(unary(Fn::Tanh, inner), 1), 0.5);
    }
    case Fn::Expm1: return unary(Fn::Tanh, scaled(x, 0.5)) * plus(unary(Fn::Exp, x), 1);
    case Fn::Log1p: return log_of_one_plus(x);
    case Fn::Mod: return floored_remainder(x, operands[1]);
    default: fail(ErrorCode::Unsupported, "Kiln cannot write the function '{}' as ONNX", info_of(fn).name);
  }
}

Spelling logical_spelling(Fn fn, const Values& operands) {
  const std::string op = fn == Fn::And ? "And" : fn == Fn::Or ? "Or" : "Xor";
  if (operands[0].dtype() != DType::Bool) return Spelling{"Bitwise" + op, operands}.since(18);
  const auto* other = operands[1].as<Constant>();
  if (fn == Fn::Xor && other && operands[1].rank() == 0 && other->tensor.to_integers()[0] == 1)
    return {"Not", {operands[0]}};
  return {op, operands};
}

Value in_wide_integers(Fn fn, const Value& value) {
  Values operands = value->inputs;
  for (Value& operand : std::span(operands).subspan(fn == Fn::Where ? 1 : 0))
    operand = ops::cast(operand, DType::I64);
  return ops::cast(ops::call(fn, std::move(operands)), value.dtype());
}

}  // namespace

Graph split_formulas(const Graph& graph) {
  return rewrite(graph, [](const Value& value, const UseCounts&) -> std::optional<Value> {
    if (const auto* map = value.as<Map>()) return step_by_step(map->expr, value->inputs, value->type);
    const auto* fused = value.as<Fusable>();
    if (!fused || fused->epilogue.empty()) return std::nullopt;
    const auto extra = value->inputs.begin() + static_cast<ptrdiff_t>(fused->own_inputs());
    Values operands{make_node(fused->with_epilogue({}), {value->inputs.begin(), extra})};
    operands.insert(operands.end(), extra, value->inputs.end());
    return step_by_step(fused->epilogue, operands, value->type);
  });
}

std::optional<Spelling> spell_function(const Value& value, const ExportContext&) {
  const std::optional<Fn> fn = function_of(value);
  if (!fn) return std::nullopt;
  const Values& operands = value->inputs;
  const Value& last = operands.back();
  const bool is_real = is_float(last.dtype());
  if (fn == Fn::Cast) return Spelling{"Cast", operands}.integer("to", static_cast<int64_t>(value.dtype()));
  if (info_of(*fn).domain == Domain::Integer) return logical_spelling(*fn, operands);
  if (!has_arithmetic(last.dtype())) return Spelling::as(in_wide_integers(*fn, value));
  if (fn == Fn::Relu && !is_real) return Spelling{"Max", {last, scalar_like(last, 0)}};
  if (fn == Fn::IsNan && !is_real) return Spelling{"Less", {last, last}};
  if (fn == Fn::Mod && !is_real) return Spelling{"Mod", operands};
  if (fn == Fn::Fmod) return Spelling{"Mod", operands}.integer("fmod", 1);
  if (const char* op = operator_for(*fn)) return Spelling{op, operands};
  return Spelling::as(from_simpler_functions(*fn, operands));
}

}  // namespace kiln::onnx
