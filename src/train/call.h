// What the definitions of the named functions share.
#pragma once

#include <map>

#include "core/error.h"
#include "ops/gradient.h"
#include "ops/ops.h"

namespace kiln::train {

template <class... Args>
void insist(bool condition, fmt::format_string<Args...> format, Args&&... args) {
  if (!condition) fail(ErrorCode::InvalidArgument, format, std::forward<Args>(args)...);
}

/// One use of a function. Each accessor throws InvalidArgument for what is missing or out of range.
struct Call {
  const Values& operands;
  const Extents& integers;
  const std::vector<double>& reals;

  const Value& x() const { return operands[0]; }
  /// The first operand, as F32 unless it is of floats already.
  Value floats() const { return ops::cast(x(), is_float(x().dtype()) ? x().dtype() : DType::F32); }
  /// Null if it was left out.
  Value optional(size_t index) const { return index < operands.size() ? operands[index] : Value(); }

  int64_t integer(size_t index) const;
  double real(size_t index) const;
  /// Integer number `index` as one of `rank` axes; by default, of the first operand's.
  int axis(size_t index, std::optional<int> rank = {}) const;
};

struct Function {
  size_t fewest_operands;
  size_t most_operands;
  std::function<Value(const Call&)> define;
};

using Functions = std::map<std::string_view, Function>;

Functions arithmetic_functions();
Functions shape_functions();
Functions layer_functions();
Functions loss_functions();

/// The type in which two tensors meet: a float over an integer, and the wider of two of a kind.
DType promoted(DType a, DType b);
/// Sums all of `x` to rank 0.
Value total(const Value& x);
/// A vector with an element for each channel, shaped to broadcast along axis 1 of `x`.
Value per_channel(const Value& vector, const Value& x);
/// In a trace for export, the value of a size in the example.
int64_t example_of(const Dim& size);

}  // namespace kiln::train
