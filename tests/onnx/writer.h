// Just enough of a protobuf writer to spell small models, valid or not.
#pragma once

#include <gmock/gmock.h>

#include <cstring>
#include <variant>

#include "core/error.h"
#include "onnx/onnx.h"

namespace kiln::onnx::testing {

using Names = std::vector<std::string>;
/// A fixed size, or a symbolic one's name.
using Size = std::variant<int64_t, std::string>;

inline std::string varint(uint64_t value) {
  std::string bytes;
  for (; value >= 0x80; value >>= 7) bytes += static_cast<char>(value | 0x80);
  return bytes + static_cast<char>(value);
}

inline std::string number_field(int number, int64_t value) { return varint(number << 3) + varint(value); }

inline std::string bytes_field(int number, const std::string& bytes) {
  return varint(number << 3 | 2) + varint(bytes.size()) + bytes;
}

template <class T>
std::string raw(const std::vector<T>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)};
}

inline std::string entry(const std::string& key, const std::string& value) {
  return bytes_field(1, key) + bytes_field(2, value);
}

/// A TensorProto with no data yet.
inline std::string tensor_header(const std::string& name, DType dtype, const Extents& dims) {
  std::string message = bytes_field(8, name) + number_field(2, static_cast<int>(dtype));
  for (const int64_t size : dims) message += number_field(1, size);
  return message;
}

inline std::string int_attribute(const std::string& name, int64_t value) {
  return bytes_field(5, bytes_field(1, name) + number_field(3, value) + number_field(20, 2));
}

inline std::string ints_attribute(const std::string& name, const Extents& values) {
  std::string message = bytes_field(1, name) + number_field(20, 7);
  for (const int64_t value : values) message += number_field(8, value);
  return bytes_field(5, message);
}

inline std::string text_attribute(const std::string& name, const std::string& value) {
  return bytes_field(5, bytes_field(1, name) + bytes_field(4, value) + number_field(20, 3));
}

inline Bytes to_bytes(const std::string& text) {
  const auto storage = std::make_shared<std::vector<char>>(text.begin(), text.end());
  return {std::as_bytes(std::span(*storage)), storage};
}

inline Graph import_bytes(const std::string& bytes, ImportOptions options = {}) {
  options.source = "model.onnx";
  return import_model(to_bytes(bytes), options);
}

struct Model {
  int64_t opset = 17;
  std::string graph;

  Model& input(const std::string& name, const std::vector<Size>& sizes, DType dtype = DType::F32) {
    std::string shape;
    for (const Size& size : sizes) {
      const auto* fixed = std::get_if<int64_t>(&size);
      shape += bytes_field(1, fixed ? number_field(1, *fixed) : bytes_field(2, std::get<std::string>(size)));
    }
    const std::string type = number_field(1, static_cast<int>(dtype)) + bytes_field(2, shape);
    return add(11, bytes_field(1, name) + bytes_field(2, bytes_field(1, type)));
  }

  Model& output(const std::string& name) { return add(12, bytes_field(1, name)); }

  Model& integers(const std::string& name, const Extents& values, std::optional<Extents> dims = {}) {
    const Extents shape = dims.value_or(Extents{std::ssize(values)});
    return add(5, tensor_header(name, DType::I64, shape) + bytes_field(9, raw(values)));
  }

  Model& reals(const std::string& name, const Extents& dims, float value = 1) {
    return add(5, tensor_header(name, DType::F32, dims) +
                      bytes_field(9, raw(std::vector(element_count(dims), value))));
  }

  /// `more` holds further fields of the NodeProto, such as attributes.
  Model& node(const std::string& type, const Names& inputs, const Names& outputs,
              const std::string& more = "") {
    std::string message = bytes_field(4, type) + more;
    for (const std::string& name : inputs) message += bytes_field(1, name);
    for (const std::string& name : outputs) message += bytes_field(2, name);
    return add(1, message);
  }

  Model& add(int field, const std::string& message) {
    graph += bytes_field(field, message);
    return *this;
  }

  std::string bytes() const {
    return number_field(1, 8) + bytes_field(7, graph) + bytes_field(8, number_field(2, opset));
  }

  Graph import(const ImportOptions& options = {}) const { return import_bytes(bytes(), options); }
};

/// Expects `action` to throw an Error with `code`, whose message holds each of `phrases`.
inline void expect_error(const std::function<void()>& action, ErrorCode code, const Names& phrases) {
  try {
    action();
    ADD_FAILURE() << "no error; expected " << phrases.front();
  } catch (const Error& error) {
    EXPECT_EQ(error.code(), code) << error.what();
    for (const std::string& phrase : phrases) EXPECT_THAT(error.what(), ::testing::HasSubstr(phrase));
  }
}

inline void expect_refusal(const Model& model, ErrorCode code, const Names& phrases) {
  expect_error([&] { model.import(); }, code, phrases);
}

}  // namespace kiln::onnx::testing
