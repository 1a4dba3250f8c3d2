#include "train/array.h"

#include "core/error.h"
#include "ops/elementwise.h"

namespace kiln::train {

void check_holdable(DType dtype, size_t rank) {
  if (is_narrow(dtype)) fail(ErrorCode::Unsupported, "a variable cannot hold {}", dtype);
  if (rank > Array::kHighestRank)
    fail(ErrorCode::Unsupported, "a tensor that is computed with has at most {} axes, not {}",
         Array::kHighestRank, rank);
}

Array Array::empty(Site& site, DType dtype, Extents shape, const AxisOrder& order) {
  const int64_t count = element_count(shape);
  if (count > INT64_MAX / 16)
    fail(ErrorCode::OutOfMemory, "there is no memory for a tensor of {}", to_text(shape));
  Extents strides(shape.size());
  int64_t stride = 1;
  for (auto axis = order.rbegin(); count > 0 && axis != order.rend(); ++axis)
    strides[*axis] = std::exchange(stride, stride * shape[*axis]);
  std::shared_ptr<std::byte> memory = site.memory.allocate(count * size_of(dtype));
  return {&site, {dtype, std::move(shape), std::move(strides), memory.get()}, memory};
}

Array Array::empty(Site& site, DType dtype, const Extents& shape) {
  return empty(site, dtype, shape, row_major_order(static_cast<int>(shape.size())));
}

Array Array::upload(Site& site, const Tensor& tensor) {
  Array array = empty(site, tensor.dtype(), tensor.shape());
  if (tensor.size() > 0) site.workshop->upload(array.view.data, tensor.data(), tensor.byte_size());
  return array;
}

Tensor Array::download() const {
  const Array whole = row_major();
  if (site->info.kind == DeviceKind::Cpu) return {view.dtype, view.shape, whole.view.data, whole.memory};
  Tensor tensor(view.dtype, view.shape);
  if (tensor.size() > 0) site->workshop->download(tensor.data(), whole.view.data, tensor.byte_size());
  return tensor;
}

AxisOrder Array::order() const {
  return memory_order({0, view.dtype, to_shape(view.shape), to_shape(view.strides)}, {});
}

bool Array::is_dense(const AxisOrder& order) const {
  if (view.size() == 0) return true;
  int64_t stride = 1;
  for (auto axis = order.rbegin(); axis != order.rend(); ++axis) {
    if (view.shape[*axis] != 1 && view.strides[*axis] != std::exchange(stride, stride * view.shape[*axis]))
      return false;
  }
  return view.data == memory.get();
}

Array Array::dense(const AxisOrder& order) const {
  if (is_dense(order)) return *this;
  Array copy = empty(*site, view.dtype, view.shape, order);
  copy_to(copy.view);
  return copy;
}

void Array::copy_to(const TensorView& target) const {
  static const std::shared_ptr<const Op> kCopy = std::make_shared<const Map>();
  if (view.size() > 0) site->workshop->launch(kCopy, {&view, 1}, target);
}

}  // namespace kiln::train
