#pragma once

#include "graph/node.h"
#include "ops/expr.h"

namespace kiln {

/// Declares the three methods that every primitive has.
#define KILN_PRIMITIVE_METHODS                                           \
  std::string name() const override;                                     \
  TensorType infer(const Values& inputs, Guards& guards) const override; \
  void reference(const Operands& operands) const override

/// A formula applied to each element of its operands, which broadcast as in NumPy. Two different
/// symbolic sizes must be equal at run time; neither is stretched from 1.
struct Map final : Op {
  Expr expr;

  /// The function, if `expr` is that one function on the operands in order.
  std::optional<Fn> single_function() const;
  KILN_PRIMITIVE_METHODS;
};

/// A primitive that can apply a formula to its result before storing it. The formula's operand 0 is that
/// result. Its other operands are the node's inputs after the first own_inputs(), broadcast to the result.
struct Fusable : Op {
  Expr epilogue;

  virtual size_t own_inputs() const = 0;
  virtual std::shared_ptr<const Op> with_epilogue(Expr formula) const = 0;
};

/// Gives a primitive with `Inputs` operands of its own an epilogue.
template <class Derived, size_t Inputs>
struct FusableOp : Fusable {
  size_t own_inputs() const override { return Inputs; }
  std::shared_ptr<const Op> with_epilogue(Expr formula) const override {
    auto copy = std::make_shared<Derived>(static_cast<const Derived&>(*this));
    copy->epilogue = std::move(formula);
    return copy;
  }

 private:
  FusableOp() = default;
  friend Derived;
};

Shape broadcast_shapes(const Shape& a, const Shape& b, Guards& guards);

/// Evaluates `expr` on operands that broadcast to `output`. An operand may be `output` itself.
void evaluate_expr(const Expr& expr, std::span<const TensorView> operands, const TensorView& output);

namespace ops {

Value map(Expr expr, Values operands);
/// One function. The operands have one type, but for Where's condition.
Value call(Fn fn, Values operands);
/// Returns `x` itself if it has that type.
Value cast(const Value& x, DType dtype);

}  // namespace ops

inline Value operator+(const Value& a, const Value& b) { return ops::call(Fn::Add, {a, b}); }
inline Value operator-(const Value& a, const Value& b) { return ops::call(Fn::Sub, {a, b}); }
inline Value operator*(const Value& a, const Value& b) { return ops::call(Fn::Mul, {a, b}); }
inline Value operator/(const Value& a, const Value& b) { return ops::call(Fn::Div, {a, b}); }

}  // namespace kiln
