#include "onnx/wire.h"

#include <bit>
#include <cstring>

#include "core/error.h"

namespace kiln::onnx {
namespace {

static_assert(std::endian::native == std::endian::little, "ONNX stores numbers little-endian");

constexpr uint64_t kLargestFieldNumber = (1 << 29) - 1;

void expect_type(const Field& field, WireType type) {
  if (field.type != type) fail(ErrorCode::InvalidModel, "field {} has the wrong wire type", field.number);
}

}  // namespace

int64_t Field::integer() const {
  expect_type(*this, WireType::Varint);
  return static_cast<int64_t>(bits);
}

float Field::real() const {
  expect_type(*this, WireType::Fixed32);
  return std::bit_cast<float>(static_cast<uint32_t>(bits));
}

std::string_view Field::bytes() const {
  expect_type(*this, WireType::Bytes);
  return payload;
}

std::vector<uint64_t> Field::repeated(WireType element) const {
  if (type == element) return {bits};
  std::vector<uint64_t> values;
  for (WireReader packed(bytes()); !packed.rest_.empty();) values.push_back(packed.scalar(element));
  return values;
}

std::optional<Field> WireReader::next() {
  if (rest_.empty()) return std::nullopt;
  const uint64_t key = varint();
  const uint64_t number = key >> 3;
  if (number == 0 || number > kLargestFieldNumber) fail(ErrorCode::InvalidModel, "a field's number is invalid");

  Field field{static_cast<uint32_t>(number), static_cast<WireType>(key & 7)};
  if (field.type == WireType::Bytes) {
    field.payload = take(varint());
  } else {
    field.bits = scalar(field.type);
  }
  return field;
}

uint64_t WireReader::varint() {
  uint64_t value = 0;
  for (int shift = 0; shift < 64; shift += 7) {
    const auto byte = static_cast<uint8_t>(take(1).front());
    value |= uint64_t{byte & 0x7FU} << shift;
    if (byte < 0x80) return value;
  }
  fail(ErrorCode::InvalidModel, "a number is longer than ten bytes");
}

uint64_t WireReader::scalar(WireType type) {
  if (type == WireType::Varint) return varint();
  if (type != WireType::Fixed32 && type != WireType::Fixed64) {
    fail(ErrorCode::InvalidModel, "a field's wire type is invalid");
  }
  const std::string_view bytes = take(type == WireType::Fixed32 ? 4 : 8);
  uint64_t bits = 0;
  std::memcpy(&bits, bytes.data(), bytes.size());
  return bits;
}

std::string_view WireReader::take(uint64_t length) {
  if (length > rest_.size()) fail(ErrorCode::InvalidModel, "it ends in the middle of a field");
  const std::string_view taken = rest_.substr(0, length);
  rest_.remove_prefix(length);
  return taken;
}

}  // namespace kiln::onnx
