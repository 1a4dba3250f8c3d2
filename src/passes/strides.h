// The arithmetic of strided views.
#pragma once

#include <optional>

#include "passes/program.h"

namespace kiln {

/// Axes from the outermost in memory to the innermost.
using AxisOrder = std::vector<int>;

AxisOrder row_major_order(int rank);
AxisOrder order_with_innermost(int rank, int axis);
inline AxisOrder channels_last_order(int rank) { return order_with_innermost(rank, 1); }

/// Axes of size 1 and broadcast axes say nothing about an order, and keep their places.
AxisOrder memory_order(const View& view, const Bindings& typical);
/// The axis whose neighbours lie closest in memory, or -1 for a view of one element.
int innermost_axis(const View& view, const Bindings& typical);
/// Whether walking along `axis` reaches other elements.
bool moves(const View& view, int axis);

View dense_view(int buffer, const TensorType& type, const AxisOrder& order);
bool same_elements(const View& a, const View& b);

View sliced(View view, int axis, const Dim& start, const Dim& length, int64_t step = 1);
/// Shows one axis as two.
View split_axis(View view, int axis, const Dim& outer, const Dim& inner);
View transposed(const View& view, const std::vector<int>& permutation);
View broadcast(const View& view, const Shape& shape);
/// Nothing if no strides can show the elements in that shape.
std::optional<View> reshaped(const View& view, const Shape& shape);

/// The view that a view node gives, if its operand is `operand`.
std::optional<View> view_after(const Value& node, const View& operand);
/// Where a view node's operand must lie for its result to be `result`.
std::optional<View> view_before(const Value& node, const View& result);

}  // namespace kiln
