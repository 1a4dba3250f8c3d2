#include "ops/host.h"

#include <utility>

#include "core/tile.h"

namespace kiln::host {

TensorView permuted(const TensorView& view, const std::vector<int>& order) {
  TensorView result = view;
  for (size_t axis = 0; axis < order.size(); ++axis) {
    result.shape[axis] = view.shape[order[axis]];
    result.strides[axis] = view.strides[order[axis]];
  }
  return result;
}

TensorView sliced(TensorView view, int axis, int64_t start, int64_t length, int64_t step) {
  if (length > 0) view.data = advance(view.data, view.dtype, start * view.strides[axis]);
  if (length > 1) view.strides[axis] *= step;
  view.shape[axis] = length;
  return view;
}

TensorView moved_last(const TensorView& view, const std::vector<int>& axes) {
  std::vector<int> order;
  for (int axis = 0; axis < view.rank(); ++axis) {
    if (std::ranges::count(axes, axis) == 0) order.push_back(axis);
  }
  order.insert(order.end(), axes.begin(), axes.end());
  return permuted(view, order);
}

int64_t count_between(const Extents& shape, int first, int last) {
  return element_count(Extents(shape.begin() + first, shape.begin() + last));
}

int64_t offset_of(const TensorView& view, int axes, int64_t number) {
  int64_t offset = 0;
  for (int axis = axes - 1; axis >= 0; --axis) {
    offset += number % view.shape[axis] * view.strides[axis];
    number /= view.shape[axis];
  }
  return offset;
}

int64_t integer_extreme(DType dtype, bool greatest) {
  if (dtype == DType::Bool) return greatest;
  const uint64_t ones = ~uint64_t{0} >> (64 - 8 * size_of(dtype));
  const bool is_signed =
      dtype == DType::I8 || dtype == DType::I16 || dtype == DType::I32 || dtype == DType::I64;
  if (!is_signed) return greatest ? static_cast<int64_t>(ones) : 0;
  return static_cast<int64_t>(greatest ? ones >> 1 : ~(ones >> 1));
}

std::vector<TensorView> fused_views(const Fusable& op, const Operands& operands,
                                    const std::vector<int>& last_axes) {
  std::vector<TensorView> views{moved_last(operands.output, last_axes)};
  for (const TensorView& extra : operands.inputs.subspan(op.own_inputs())) {
    views.push_back(moved_last(extra.broadcast_to(operands.output.shape), last_axes));
  }
  return views;
}

void store_fused(const Fusable& op, const Operands& operands, const TensorView& result,
                 const std::vector<int>& last_axes) {
  std::vector<TensorView> views = fused_views(op, operands, last_axes);
  const TensorView output = std::exchange(views[0], result);
  // An integer result wraps to its own type before the formula sees it.
  Tensor wrapped;
  if (const DType own = operands.inputs[0].dtype; !is_float(own)) {
    wrapped = Tensor(own, result.shape);
    copy(result, wrapped.view());
    views[0] = wrapped.view();
  }
  evaluate_expr(op.epilogue, views, output);
}

}  // namespace kiln::host
