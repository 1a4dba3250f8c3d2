// The protobuf wire format, read in place. Malformed input throws InvalidModel.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

namespace kiln::onnx {

enum class WireType { Varint = 0, Fixed64 = 1, Bytes = 2, Fixed32 = 5 };

/// One occurrence of a field. Each accessor checks the wire type.
struct Field {
  uint32_t number = 0;
  WireType type = WireType::Varint;
  uint64_t bits = 0;
  std::string_view payload;

  int64_t integer() const;
  float real() const;
  /// A string, or a nested message.
  std::string_view bytes() const;
  /// The bits of a repeated field's elements, packed or not.
  std::vector<uint64_t> repeated(WireType element) const;
};

class WireReader {
 public:
  explicit WireReader(std::string_view message) : rest_(message) {}

  /// Gives nothing at the end of the message.
  std::optional<Field> next();

 private:
  friend struct Field;

  uint64_t varint();
  uint64_t scalar(WireType type);
  std::string_view take(uint64_t length);

  std::string_view rest_;
};

}  // namespace kiln::onnx
