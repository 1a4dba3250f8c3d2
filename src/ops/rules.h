// Checks that many shape rules share. `op` names the primitive in errors.
#pragma once

#include "core/error.h"
#include "ops/elementwise.h"

namespace kiln::rules {

template <class... Args>
void require(bool condition, fmt::format_string<Args...> format, Args&&... args) {
  if (!condition) fail(ErrorCode::InvalidModel, format, std::forward<Args>(args)...);
}

void operand_count(const Op& op, const Values& inputs, size_t least, size_t most);
inline void operand_count(const Op& op, const Values& inputs, size_t count) {
  operand_count(op, inputs, count, count);
}
/// A Fusable's own operands, and more only with an epilogue.
void operand_count(const Fusable& op, const Values& inputs);

void same_type(std::string_view op, std::span<const Value> operands);
void floats(std::string_view op, const Value& x);
void axis(std::string_view op, int axis, int rank);
void ascending_axes(std::string_view op, const std::vector<int>& axes, int rank);
void sizes(const Shape& shape, Guards& guards);

/// `from` must broadcast to exactly `to`. `what` names the operand.
void broadcasts_to(std::string_view what, const Shape& from, const Shape& to, Guards& guards);

/// Checks a formula against its operands' types, and returns its result's type.
DType formula(const Expr& expr, std::span<const DType> operands);
/// The type of a Fusable whose own result is `result`.
TensorType after_epilogue(const Fusable& op, const Values& inputs, TensorType result, Guards& guards);

}  // namespace kiln::rules
