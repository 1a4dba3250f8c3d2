#pragma once

#include <cstddef>
#include <memory>
#include <span>

#include "core/dim.h"
#include "core/dtype.h"

namespace kiln {

/// Borrowed host memory. Strides count elements, and may be zero or negative.
struct TensorView {
  DType dtype = DType::F32;
  Extents shape;
  Extents strides;
  void* data = nullptr;  ///< The element at index zero, aligned for its type.

  int rank() const { return static_cast<int>(shape.size()); }
  int64_t size() const { return element_count(shape); }
  /// The same elements seen with NumPy broadcasting as `target`.
  TensorView broadcast_to(const Extents& target) const;
};

/// A dense, row-major tensor in host memory. Copies share the elements.
class Tensor {
 public:
  Tensor() = default;
  /// Allocates 64-byte-aligned elements and leaves them unset. Throws OutOfMemory, giving the size.
  Tensor(DType dtype, Extents shape);
  /// Uses `data`, which `owner` keeps alive. Data that is not aligned for its type is copied.
  Tensor(DType dtype, Extents shape, const void* data, std::shared_ptr<const void> owner);

  /// Converts `values` to `dtype`.
  static Tensor from_reals(DType dtype, Extents shape, const std::vector<double>& values);
  static Tensor from_integers(DType dtype, Extents shape, const std::vector<int64_t>& values);

  DType dtype() const { return dtype_; }
  const Extents& shape() const { return shape_; }
  int64_t size() const { return element_count(shape_); }
  size_t byte_size() const { return static_cast<size_t>(size()) * size_of(dtype_); }
  void* data() const { return data_; }
  TensorView view() const { return {dtype_, shape_, row_major_strides(shape_), data_}; }

  /// `T` must be the storage type.
  template <class T>
  std::span<T> elements() const {
    return {static_cast<T*>(data_), static_cast<size_t>(size())};
  }
  std::vector<double> to_reals() const;
  std::vector<int64_t> to_integers() const;

 private:
  DType dtype_ = DType::F32;
  Extents shape_{0};
  void* data_ = nullptr;
  std::shared_ptr<const void> owner_;
};

/// Copies between views of one shape, converting the element type.
void copy(const TensorView& from, const TensorView& to);

}  // namespace kiln
