#include "passes/strides.h"

#include <algorithm>
#include <numeric>

#include "ops/view.h"

namespace kiln {

AxisOrder row_major_order(int rank) {
  AxisOrder order(rank);
  std::iota(order.begin(), order.end(), 0);
  return order;
}

AxisOrder order_with_innermost(int rank, int axis) {
  AxisOrder order = row_major_order(rank);
  std::rotate(order.begin() + axis, order.begin() + axis + 1, order.end());
  return order;
}

bool moves(const View& view, int axis) { return view.shape[axis] != 1 && view.strides[axis] != 0; }

AxisOrder memory_order(const View& view, const Bindings& typical) {
  // A dynamic size of 1 would give two axes the same stride.
  Bindings roomy = typical;
  for (int64_t& size : roomy) size = std::max<int64_t>(size, 2);
  const Extents strides = evaluate(view.strides, roomy);

  AxisOrder order = row_major_order(view.rank());
  AxisOrder moving = order;
  std::erase_if(moving, [&](int axis) { return !moves(view, axis); });
  std::ranges::stable_sort(moving, [&](int a, int b) { return std::abs(strides[a]) > std::abs(strides[b]); });
  auto next = moving.begin();
  for (int& axis : order) {
    if (moves(view, axis)) axis = *next++;
  }
  return order;
}

int innermost_axis(const View& view, const Bindings& typical) {
  int innermost = -1;
  for (const int axis : memory_order(view, typical)) {
    if (moves(view, axis)) innermost = axis;
  }
  return innermost;
}

View dense_view(int buffer, const TensorType& type, const AxisOrder& order) {
  View view{buffer, type.dtype, type.shape, Shape(type.shape.size()), 0};
  Dim stride = 1;
  for (auto axis = order.rbegin(); axis != order.rend(); ++axis) {
    view.strides[*axis] = stride;
    stride = stride * type.shape[*axis];
  }
  return view;
}

bool same_elements(const View& a, const View& b) {
  if (a.buffer != b.buffer || a.offset != b.offset || a.rank() != b.rank()) return false;
  for (int axis = 0; axis < a.rank(); ++axis) {
    if (a.shape[axis] != 1 && a.strides[axis] != b.strides[axis]) return false;
  }
  return true;
}

View sliced(View view, int axis, const Dim& start, const Dim& length, int64_t step) {
  view.offset = view.offset + start * view.strides[axis];
  view.shape[axis] = length;
  if (length != 1) view.strides[axis] = view.strides[axis] * step;
  return view;
}

View split_axis(View view, int axis, const Dim& outer, const Dim& inner) {
  view.shape[axis] = inner;
  view.shape.insert(view.shape.begin() + axis, outer);
  view.strides.insert(view.strides.begin() + axis, view.strides[axis] * inner);
  return view;
}

View transposed(const View& view, const std::vector<int>& permutation) {
  View result = view;
  for (int axis = 0; axis < view.rank(); ++axis) {
    result.shape[axis] = view.shape[permutation[axis]];
    result.strides[axis] = view.strides[permutation[axis]];
  }
  return result;
}

View broadcast(const View& view, const Shape& shape) {
  View result{view.buffer, view.dtype, shape, Shape(shape.size()), view.offset};
  const int added = result.rank() - view.rank();
  for (int axis = 0; axis < view.rank(); ++axis) {
    if (view.shape[axis] != 1) result.strides[added + axis] = view.strides[axis];
  }
  return result;
}

std::optional<View> reshaped(const View& view, const Shape& shape) {
  // A run is a series of axes that one stride can walk. The new axes must not straddle two runs.
  struct Run {
    Dim length;
    Dim stride;
  };
  std::vector<Run> runs;
  for (int axis = view.rank() - 1; axis >= 0; --axis) {
    if (view.shape[axis] == 1) continue;
    if (!runs.empty() && view.strides[axis] == runs.back().length * runs.back().stride) {
      runs.back().length = runs.back().length * view.shape[axis];
    } else {
      runs.push_back({view.shape[axis], view.strides[axis]});
    }
  }
  View result{view.buffer, view.dtype, shape, row_major_strides(shape), view.offset};
  if (runs.empty() || element_count(view.shape) == 0) return result;

  size_t run = 0;
  Dim covered = 1;
  for (int axis = result.rank() - 1; axis >= 0; --axis) {
    result.strides[axis] = runs[run].stride * covered;
    covered = covered * shape[axis];
    if (run + 1 < runs.size() && covered == runs[run].length) {
      ++run;
      covered = 1;
    }
  }
  return run + 1 == runs.size() ? std::optional(result) : std::nullopt;
}

std::optional<View> view_after(const Value& node, const View& operand) {
  if (const auto* transpose = node.as<Transpose>()) return transposed(operand, transpose->permutation);
  if (const auto* slice = node.as<Slice>()) {
    return sliced(operand, slice->axis, slice->start, slice->length, slice->step);
  }
  if (node.as<Expand>() != nullptr) return broadcast(operand, node.shape());
  return reshaped(operand, node.shape());
}

std::optional<View> view_before(const Value& node, const View& result) {
  if (node.as<Reshape>() != nullptr) return reshaped(result, node.input(0).shape());
  const auto* transpose = node.as<Transpose>();
  if (transpose == nullptr) return std::nullopt;
  std::vector<int> inverse(transpose->permutation.size());
  for (int axis = 0; axis < result.rank(); ++axis) inverse[transpose->permutation[axis]] = axis;
  return transposed(result, inverse);
}

}  // namespace kiln
