#include "ops/elementwise.h"

#include "ops/rules.h"

namespace kiln {
namespace {

Value apply_function(Fn fn, DType result, Values operands) {
  Expr expr;
  Instr call{.fn = fn, .type = result};
  for (int i = 0; i < std::ssize(operands); ++i) {
    call.args.at(i) = expr.append({.fn = Fn::Operand, .type = operands[i].dtype(), .integer = i});
  }
  expr.append(call);
  return ops::map(std::move(expr), std::move(operands));
}

}  // namespace

Shape broadcast_shapes(const Shape& a, const Shape& b, Guards& guards) {
  Shape result(std::max(a.size(), b.size()));
  const auto size_in = [&](const Shape& shape, size_t axis) {
    const size_t missing = result.size() - shape.size();
    return axis < missing ? Dim(1) : shape[axis - missing];
  };
  for (size_t axis = 0; axis < result.size(); ++axis) {
    const Dim left = size_in(a, axis);
    const Dim right = size_in(b, axis);
    if (left == 1 || right == 1) {
      result[axis] = left == 1 ? right : left;
    } else {
      result[axis] = guards.equal(left, right, fmt::format("the operands' sizes on axis {}", axis));
    }
  }
  return result;
}

std::optional<Fn> Map::single_function() const {
  if (expr.empty()) return std::nullopt;
  const Instr& last = expr.code.back();
  const int arity = info_of(last.fn).arity;
  if (arity == 0 || std::ssize(expr.code) != arity + 1) return std::nullopt;
  for (int i = 0; i < arity; ++i) {
    const Instr& arg = expr.code[last.args[i]];
    if (arg.fn != Fn::Operand || arg.integer != i) return std::nullopt;
  }
  return last.fn;
}

std::string Map::name() const { return "map"; }

TensorType Map::infer(const Values& inputs, Guards& guards) const {
  rules::operand_count(*this, inputs, expr.empty() ? 1 : 0, SIZE_MAX);
  Shape shape;
  std::vector<DType> types;
  for (const Value& input : inputs) {
    shape = broadcast_shapes(shape, input.shape(), guards);
    types.push_back(input.dtype());
  }
  return {rules::formula(expr, types), shape};
}

void Map::reference(const Operands& operands) const { evaluate_expr(expr, operands.inputs, operands.output); }

namespace ops {

Value map(Expr expr, Values operands) {
  Map op;
  op.expr = std::move(expr);
  return apply_op(std::move(op), std::move(operands));
}

Value call(Fn fn, Values operands) {
  const FnInfo& info = info_of(fn);
  rules::require(info.arity > 0 && std::ssize(operands) == info.arity, "{} cannot take {} operands", info.name,
                 operands.size());
  rules::same_type(info.name, std::span(operands).subspan(fn == Fn::Where ? 1 : 0));
  const DType result = info.domain == Domain::Test ? DType::Bool : operands.back().dtype();
  return apply_function(fn, result, std::move(operands));
}

Value cast(const Value& x, DType dtype) {
  return x.dtype() == dtype ? x : apply_function(Fn::Cast, dtype, {x});
}

}  // namespace ops
}  // namespace kiln
