// Writes the protobuf wire format.
#pragma once

#include "core/files.h"
#include "core/tensor.h"
#include "onnx/wire.h"

namespace kiln::onnx {

/// A message being written. Long strings are not copied until bytes() joins the parts.
class Message {
 public:
  Message& integer(uint32_t number, int64_t value);
  Message& real(uint32_t number, float value);
  /// Copies `value`.
  Message& text(uint32_t number, std::string_view value);
  Message& data(uint32_t number, const Bytes& value);
  Message& message(uint32_t number, const Message& value);
  /// A field that was read from memory that `owner` keeps alive.
  Message& field(const Field& value, const std::shared_ptr<const void>& owner);

  size_t size() const { return size_; }
  /// In 64-byte-aligned memory.
  Bytes bytes() const;

 private:
  /// Some bytes of its own, and then some borrowed ones.
  struct Part {
    std::string own;
    Bytes borrowed;
  };

  void append(std::string_view bytes);
  void append_varint(uint64_t value);
  void append_tag(uint32_t number, WireType type);
  void append_borrowed(const Bytes& bytes);

  std::vector<Part> parts_{1};
  size_t size_ = 0;
};

/// A TensorProto with raw data, which it borrows.
Message tensor_message(std::string_view name, const Tensor& tensor);

}  // namespace kiln::onnx
