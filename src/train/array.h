#pragma once

#include "passes/strides.h"
#include "train/site.h"

namespace kiln::train {

/// Elements on a device, with any strides. Once they are written, nothing changes them while it is shared.
struct Array {
  static constexpr int kHighestRank = 8;

  Site* site = nullptr;
  TensorView view;
  std::shared_ptr<std::byte> memory;

  /// Dense and unset.
  static Array empty(Site& site, DType dtype, Extents shape, const AxisOrder& order);
  static Array empty(Site& site, DType dtype, const Extents& shape);
  static Array upload(Site& site, const Tensor& tensor);

  /// It may share the memory, so it is read-only.
  Tensor download() const;
  size_t byte_size() const { return static_cast<size_t>(view.size()) * size_of(view.dtype); }
  AxisOrder order() const;
  /// Whether it fills the start of its memory, with its axes in that order.
  bool is_dense(const AxisOrder& order) const;
  /// Itself if it is so already, and otherwise a copy.
  Array dense(const AxisOrder& order) const;
  Array row_major() const { return dense(row_major_order(view.rank())); }
  /// Writes the elements, converted, to a view of the same shape on the same device.
  void copy_to(const TensorView& target) const;
};

/// Throws Unsupported for a type or a number of axes that no variable has.
void check_holdable(DType dtype, size_t rank);

}  // namespace kiln::train
