#include "passes/formula.h"

#include "passes/scalars.h"

namespace kiln::passes {
namespace {

Instr literal_of(const Value& value) {
  const Tensor tensor = scalar_tensor(value);
  Instr literal{.fn = Fn::Literal, .type = value.dtype()};
  if (is_float(value.dtype())) {
    literal.real = tensor.to_reals()[0];
  } else {
    literal.integer = tensor.to_integers()[0];
  }
  return literal;
}

}  // namespace

bool is_literal(const Value& value) {
  if (!value->constant || element_count(value.shape()) != 1) return false;
  // The bias of a layer with one channel must stay data, so that a refit can replace it.
  return !comes_from_weights(value);
}

FormulaBuilder::FormulaBuilder(const Value& fusable) : operands_(1) {
  const Fusable& op = *fusable.as<Fusable>();
  const DType factors = fusable.input(0).dtype();
  std::vector<int> places{expr_.append({.fn = Fn::Operand, .type = is_levels(factors) ? DType::F32 : factors})};
  for (size_t i = op.own_inputs(); i < fusable->inputs.size(); ++i)
    places.push_back(place_of(fusable.input(i)));
  places_[fusable] = op.epilogue.empty() ? places[0] : expr_.append(op.epilogue, places);
}

void FormulaBuilder::define(const Value& node, const Expr& expr, const Values& operands) {
  std::vector<int> places;
  for (const Value& operand : operands) places.push_back(place_of(operand));
  places_[node] = expr.empty() ? places.at(0) : expr_.append(expr, places);
}

void FormulaBuilder::read(const Value& operand) {
  places_[operand] =
      expr_.append({.fn = Fn::Operand, .type = operand.dtype(), .integer = std::ssize(operands_)});
  operands_.push_back(operand);
}

int FormulaBuilder::place_of(const Value& value) {
  if (const auto known = places_.find(value); known != places_.end()) return known->second;
  if (is_literal(value)) return places_[value] = expr_.append(literal_of(value));
  read(value);
  return places_.at(value);
}

FormulaBuilder::Formula FormulaBuilder::formula_for(const Value& node) const {
  Formula formula{expr_.ending_at(places_.at(node))};
  const int64_t first = !operands_.empty() && !operands_[0] ? 1 : 0;
  for (Instr& instr : formula.expr.code) {
    if (instr.fn != Fn::Operand || instr.integer < first) continue;
    formula.operands.push_back(operands_[instr.integer]);
    instr.integer = first + std::ssize(formula.operands) - 1;
  }
  return formula;
}

}  // namespace kiln::passes
