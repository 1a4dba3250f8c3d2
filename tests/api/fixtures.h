#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <random>
#include <string>

#include "kiln/kiln.hpp"

namespace kiln::testing {

/// The bytes of an ONNX model with inputs a [batch, 3] and b [3], outputs sum = a + b and
/// difference = a - b, and the metadata {"author": "Zoë"}.
inline std::string sum_and_difference_model() {
  const auto number = [](int field, size_t value, int wire_type = 0) {
    std::string bytes(1, static_cast<char>(field << 3 | wire_type));
    for (; value >= 128; value >>= 7) bytes += static_cast<char>(value | 128);
    return bytes + static_cast<char>(value);
  };
  const auto message = [&](int field, const std::string& bytes) {
    return number(field, bytes.size(), 2) + bytes;
  };
  const auto floats = [&](const std::string& name, const std::string& dims) {
    return message(1, name) + message(2, message(1, number(1, KILN_FLOAT32) + message(2, dims)));
  };
  const auto node = [&](const std::string& op, const std::string& output) {
    return message(1, message(1, "a") + message(1, "b") + message(2, output) + message(4, op));
  };

  const std::string row = message(1, number(1, 3));
  const std::string rows = message(1, message(2, "batch")) + row;
  const std::string graph = node("Add", "sum") + node("Sub", "difference") + message(11, floats("a", rows)) +
                            message(11, floats("b", row)) + message(12, floats("sum", rows)) +
                            message(12, floats("difference", rows));
  return number(1, 8) + message(7, graph) + message(8, number(2, 17)) +
         message(14, message(1, "author") + message(2, "Zoë"));
}

class TempFolder {
 public:
  TempFolder() { std::filesystem::create_directories(path_); }
  TempFolder(const TempFolder&) = delete;
  TempFolder& operator=(const TempFolder&) = delete;
  ~TempFolder() { std::filesystem::remove_all(path_); }

  std::filesystem::path operator/(const std::filesystem::path& name) const { return path_ / name; }

 private:
  std::filesystem::path path_ =
      std::filesystem::temp_directory_path() / ("kiln-api-" + std::to_string(std::random_device()()));
};

/// Matches a callable that throws an Error with this code, and a message that holds `text`.
inline auto fails_with(ErrorCode code, const std::string& text) {
  using namespace ::testing;
  return Throws<Error>(AllOf(Property(&Error::code, code), Property(&Error::what, HasSubstr(text))));
}

template <class T>
std::vector<T> values_of(const Tensor& tensor) {
  return {tensor.values<T>().begin(), tensor.values<T>().end()};
}

}  // namespace kiln::testing
