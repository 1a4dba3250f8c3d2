// Composes the formulas of several nodes into one.
#pragma once

#include <unordered_map>

#include "ops/elementwise.h"

namespace kiln::passes {

/// The most inputs that a fused node has beyond its own, and the longest formula. They bound a kernel's
/// arguments and registers.
constexpr size_t kMostOperands = 8;
constexpr size_t kLongestFormula = 96;

/// Whether `value` can stand in a formula as a Literal.
bool is_literal(const Value& value);

class FormulaBuilder {
 public:
  struct Formula {
    Expr expr;
    Values operands;  ///< Distinct, and each is read.
  };

  /// For a Map.
  FormulaBuilder() = default;
  /// For the epilogue of `fusable`, which is then known as a node. The operands leave out its result.
  explicit FormulaBuilder(const Value& fusable);

  /// Makes `node` known as `expr` of `operands`. Those that are not known are read, or become Literals.
  void define(const Value& node, const Expr& expr, const Values& operands);
  /// Makes a constant with one element an operand all the same.
  void read(const Value& operand);
  Formula formula_for(const Value& node) const;

 private:
  int place_of(const Value& value);

  Expr expr_;
  Values operands_;  ///< An epilogue's first is null.
  std::unordered_map<Value, int> places_;
};

}  // namespace kiln::passes
