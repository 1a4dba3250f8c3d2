#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <new>
#include <ranges>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "kiln/abi.hpp"
#include "kiln/dtype.hpp"
#include "kiln/error.hpp"

namespace kiln {
inline namespace v1 {

using Shape = std::vector<int64_t>;

namespace abi {
struct TensorAccess;
}

/// A dense, row-major tensor in host memory. Copies of a Tensor share its elements.
class Tensor {
 public:
  /// A new tensor of zeros.
  Tensor(DType dtype, Shape shape) : dtype_(dtype), shape_(std::move(shape)) {
    const size_t size = required_bytes();
    try {
      const auto storage = std::make_shared<std::vector<std::byte>>(size);
      bytes_ = *storage;
      owner_ = storage;
    } catch (const std::bad_alloc&) {
      const std::string amount = std::to_string(size) + " bytes of host memory";
      throw Error(ErrorCode::OutOfMemory, "cannot allocate " + amount + " for " + describe());
    }
  }

  /// A new tensor that holds a copy of `values`.
  template <std::ranges::contiguous_range Values>
  static Tensor copy(const Values& values, Shape shape) {
    const Tensor source = borrow(values, std::move(shape));
    Tensor result(source.dtype_, source.shape_);
    std::ranges::copy(source.bytes_, result.bytes_.begin());
    return result;
  }

  /// A read-only tensor over the caller's memory, which must outlive it.
  template <std::ranges::contiguous_range Values>
    requires std::ranges::borrowed_range<Values>
  static Tensor borrow(Values&& values, Shape shape) {
    return borrow_bytes(dtype_of<std::ranges::range_value_t<Values>>(), std::as_bytes(std::span(values)),
                        std::move(shape));
  }

  /// The same, for a type that is known only at run time.
  static Tensor borrow_bytes(DType dtype, std::span<const std::byte> bytes, Shape shape) {
    Tensor result = wrap_bytes(dtype, {const_cast<std::byte*>(bytes.data()), bytes.size()}, std::move(shape));
    result.is_read_only_ = true;
    return result;
  }

  /// A writable tensor over the caller's memory, which must outlive it.
  template <std::ranges::contiguous_range Values>
    requires std::ranges::borrowed_range<Values>
  static Tensor wrap(Values&& values, Shape shape) {
    return wrap_bytes(dtype_of<std::ranges::range_value_t<Values>>(), std::as_writable_bytes(std::span(values)),
                      std::move(shape));
  }

  /// The same, for a type that is known only at run time.
  static Tensor wrap_bytes(DType dtype, std::span<std::byte> bytes, Shape shape) {
    return {dtype, std::move(shape), bytes, nullptr};
  }

  /// Reads a NumPy .npy file or an ONNX TensorProto .pb file.
  static Tensor load(const std::filesystem::path& path) {
    const std::string text = abi::utf8(path);
    kiln_tensor* handle = nullptr;
    abi::check(kiln_tensor_load(text.data(), text.size(), &handle));
    return adopt({handle, kiln_tensor_release});
  }

  /// Writes a NumPy .npy file, whole or not at all.
  void save(const std::filesystem::path& path) const {
    const std::string text = abi::utf8(path);
    const kiln_tensor_view tensor = view();
    abi::check(kiln_tensor_save(&tensor, text.data(), text.size()));
  }

  DType dtype() const noexcept { return dtype_; }
  const Shape& shape() const noexcept { return shape_; }
  std::span<const std::byte> bytes() const noexcept { return bytes_; }

  /// The elements. Throws unless they are of type T.
  template <class T>
  std::span<const T> values() const {
    return typed<T>();
  }

  /// The elements, to write to. Throws unless they are of type T and the tensor is not borrowed.
  template <class T>
  std::span<T> mutable_values() {
    require_writable();
    return typed<T>();
  }

 private:
  friend struct abi::TensorAccess;
  friend class Context;
  friend class Engine;
  friend class Image;
  friend class Predictor;
  friend class Batcher;
  friend struct Prediction;

  Tensor(DType dtype, Shape shape, std::span<std::byte> bytes, std::shared_ptr<void> owner)
      : dtype_(dtype), shape_(std::move(shape)), bytes_(bytes), owner_(std::move(owner)) {
    if (bytes_.size() != required_bytes()) {
      throw Error(ErrorCode::InvalidArgument, describe() + " needs " + std::to_string(required_bytes()) +
                                                  " bytes, but the data has " + std::to_string(bytes_.size()));
    }
  }

  static Tensor adopt(std::shared_ptr<kiln_tensor> handle) {
    kiln_tensor_view tensor{};
    abi::check(kiln_tensor_get(handle.get(), &tensor));
    return share(tensor, std::move(handle));
  }

  static Tensor share(const kiln_tensor_view& tensor, std::shared_ptr<void> owner) {
    return {static_cast<DType>(tensor.dtype),
            Shape(tensor.shape, tensor.shape + tensor.rank),
            {static_cast<std::byte*>(tensor.data), tensor.byte_size},
            std::move(owner)};
  }

  kiln_tensor_view view() const {
    return {static_cast<kiln_dtype>(dtype_), static_cast<int32_t>(shape_.size()), shape_.data(), bytes_.data(),
            bytes_.size()};
  }

  void require_writable() const {
    if (is_read_only_) throw Error(ErrorCode::InvalidArgument, "a borrowed tensor is read-only");
  }

  template <class T>
  std::span<T> typed() const {
    if (dtype_of<T>() != (is_narrow(dtype_) ? DType::UInt8 : dtype_)) {
      throw Error(ErrorCode::InvalidArgument,
                  describe() + " cannot be read as " + std::string(name_of(dtype_of<T>())));
    }
    return {reinterpret_cast<T*>(bytes_.data()), bytes_.size() / sizeof(T)};
  }

  size_t required_bytes() const {
    auto total = static_cast<int64_t>(element_size(dtype_));
    if (total == 0) throw Error(ErrorCode::InvalidArgument, "the tensor's type is not a DType");
    for (const int64_t size : shape_) {
      if (size < 0) throw Error(ErrorCode::InvalidArgument, describe() + " has a negative size");
      if (size > 0 && total > PTRDIFF_MAX / size) {
        throw Error(ErrorCode::InvalidArgument, describe() + " is too large");
      }
      total *= size;
    }
    return static_cast<size_t>(total);
  }

  std::string describe() const {
    std::string text = "a tensor of type " + std::string(name_of(dtype_)) + " and shape [";
    for (size_t i = 0; i < shape_.size(); ++i) {
      if (i > 0) text += ", ";
      text += std::to_string(shape_[i]);
    }
    return text + "]";
  }

  DType dtype_;
  Shape shape_;
  std::span<std::byte> bytes_;
  std::shared_ptr<void> owner_;
  bool is_read_only_ = false;
};

/// A name and a tensor, or a tensor alone for the model's input or output at the same position.
struct NamedTensor {
  NamedTensor(Tensor value) : tensor(std::move(value)) {}
  NamedTensor(std::string tensor_name, Tensor value) : name(std::move(tensor_name)), tensor(std::move(value)) {}

  std::string name;
  Tensor tensor;
};

using Input = NamedTensor;

namespace abi {

struct TensorAccess {
  static kiln_tensor_view view(const Tensor& tensor) { return tensor.view(); }
};

inline std::vector<kiln_named_tensor> named_views(const std::vector<NamedTensor>& tensors) {
  std::vector<kiln_named_tensor> raw;
  raw.reserve(tensors.size());
  for (const auto& [name, tensor] : tensors) raw.push_back({view(name), TensorAccess::view(tensor)});
  return raw;
}

}  // namespace abi

}  // namespace v1
}  // namespace kiln
