#include "ops/formula_sum.h"

#include "ops/reduce.h"
#include "ops/rules.h"

namespace kiln {

std::string FormulaSum::name() const { return "formula_sum"; }

TensorType FormulaSum::infer(const Values& inputs, Guards&) const {
  rules::operand_count(*this, inputs, 1, SIZE_MAX);
  Shape shape = inputs[0].shape();
  rules::ascending_axes(name(), axes, inputs[0].rank());
  for (const Value& input : inputs)
    rules::require(input.shape() == shape, "{} needs operands of one shape", name());
  for (const int axis : axes) shape[axis] = 1;
  return {DType::F32, shape};
}

void FormulaSum::reference(const Operands& operands) const {
  const Tensor terms(DType::F32, operands.inputs[0].shape);
  const TensorView view = terms.view();
  if (terms.size() > 0) evaluate_expr(expr, operands.inputs, view);
  Reduce reduce;
  reduce.kind = averages ? Reduce::Mean : Reduce::Sum;
  reduce.axes = axes;
  reduce.reference({{&view, 1}, operands.output, operands.bindings});
}

}  // namespace kiln
