#include "backend/cpu/reduction.h"

namespace kiln::cpu {

Reduction::Reduction(const TensorView& x, const TensorView& result) {
  const std::vector<int> order = outermost_first(x);
  const Extents result_strides = host::permuted(result.broadcast_to(x.shape), order).strides;
  const FloatView& floats = x_.emplace(host::permuted(x, order), FloatView::ContiguousRows);
  const auto continues_row = [&](int axis) {
    return floats.strides[axis] == row_length_ && result_strides[axis] == row_length_ * row_result_stride_;
  };
  int axis = x.rank() - 1;
  if (axis >= 0) row_result_stride_ = result_strides[axis];
  for (; axis >= 0 && (axis == x.rank() - 1 || continues_row(axis)); --axis) row_length_ *= floats.shape[axis];
  for (int outer = 0; outer <= axis; ++outer) {
    Axes& group = result_strides[outer] == 0 ? reduced_ : kept_;
    group.shape.push_back(floats.shape[outer]);
    group.strides.push_back(floats.strides[outer]);
    group.result_strides.push_back(result_strides[outer]);
  }
}

}  // namespace kiln::cpu
