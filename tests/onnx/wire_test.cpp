#include "onnx/wire.h"

#include "writer.h"

namespace kiln::onnx::testing {
namespace {

using ::testing::ElementsAre;

void expect_malformed(const std::string& message, const std::string& phrase) {
  expect_error([&] { WireReader(message).next(); }, ErrorCode::InvalidModel, {phrase});
}

TEST(Wire, ReadsEachWireTypeInPlace) {
  const std::string message = number_field(1, -2) + bytes_field(300, "abc") + varint(3 << 3 | 5) +
                              raw<float>({1.5F}) + varint(4 << 3 | 1) + raw<uint64_t>({UINT64_MAX - 1});
  WireReader reader(message);
  EXPECT_EQ(reader.next()->integer(), -2);
  const Field text = *reader.next();
  EXPECT_EQ(text.number, 300);
  EXPECT_EQ(text.bytes(), "abc");
  EXPECT_EQ(text.bytes().data(), message.data() + message.find("abc"));
  EXPECT_EQ(reader.next()->real(), 1.5F);
  EXPECT_EQ(reader.next()->bits, UINT64_MAX - 1);
  EXPECT_FALSE(reader.next());
}

TEST(Wire, ReadsRepeatedFieldsPackedOrNot) {
  const std::string message =
      bytes_field(1, varint(1) + varint(300)) + number_field(1, 7) + bytes_field(1, "12345");
  WireReader reader(message);
  EXPECT_THAT(reader.next()->repeated(WireType::Varint), ElementsAre(1, 300));
  EXPECT_THAT(reader.next()->repeated(WireType::Varint), ElementsAre(7));
  expect_error([&] { reader.next()->repeated(WireType::Fixed32); }, ErrorCode::InvalidModel,
               {"middle of a field"});
}

TEST(Wire, RefusesMalformedFields) {
  expect_malformed("\x08\x80", "middle of a field");
  expect_malformed("\x0a" + varint(UINT64_MAX) + "abc", "middle of a field");
  expect_malformed("\x08" + std::string(11, '\x80'), "longer than ten bytes");
  expect_malformed(number_field(0, 1), "number is invalid");
  expect_malformed("\x0b", "wire type is invalid");
  expect_error([] { WireReader("\x08\x01").next()->bytes(); }, ErrorCode::InvalidModel, {"wrong wire type"});
}

}  // namespace
}  // namespace kiln::onnx::testing
