#include <random>

#include "ops/leaf.h"
#include "writer.h"

namespace kiln::onnx::testing {
namespace {

using ::testing::ElementsAre;

Tensor parse(const std::string& message) { return parse_tensor(to_bytes(message), "t.pb"); }

std::vector<double> parse_pair(DType dtype, const std::string& data) {
  return parse(tensor_header("t", dtype, {2}) + data).to_reals();
}

void expect_bad_tensor(const std::string& message, const std::string& phrase) {
  expect_error([&] { parse(message); }, ErrorCode::InvalidArgument, {"t.pb", phrase});
}

TEST(Tensors, ReadsTypedFields) {
  EXPECT_THAT(parse_pair(DType::F32, bytes_field(4, raw<float>({1.5F, -2}))), ElementsAre(1.5, -2));
  EXPECT_THAT(parse_pair(DType::F64, bytes_field(10, raw<double>({0.1, -2}))), ElementsAre(0.1, -2));
  EXPECT_THAT(parse_pair(DType::F16, number_field(5, 0x3E00) + number_field(5, 0xC000)), ElementsAre(1.5, -2));
  EXPECT_THAT(parse_pair(DType::BF16, number_field(5, 0x3FC0) + number_field(5, 0xC000)), ElementsAre(1.5, -2));
  EXPECT_THAT(parse_pair(DType::I64, number_field(7, 1LL << 40) + number_field(7, -2)),
              ElementsAre(0x1p40, -2));
  EXPECT_THAT(parse_pair(DType::Bool, bytes_field(5, varint(1) + varint(0))), ElementsAre(1, 0));
  for (const DType dtype : {DType::I8, DType::I16, DType::I32}) {
    EXPECT_THAT(parse_pair(dtype, bytes_field(5, varint(100) + varint(-2))), ElementsAre(100, -2));
  }
  for (const DType dtype : {DType::U8, DType::U16}) {
    EXPECT_THAT(parse_pair(dtype, bytes_field(5, varint(200) + varint(3))), ElementsAre(200, 3));
  }
  for (const DType dtype : {DType::U32, DType::U64}) {
    EXPECT_THAT(parse_pair(dtype, bytes_field(11, varint(UINT32_MAX) + varint(3))), ElementsAre(UINT32_MAX, 3));
  }
}

TEST(Tensors, RawDataSharesTheFile) {
  const Bytes file = to_bytes(tensor_header("t", DType::U8, {3}) + bytes_field(9, "abc"));
  EXPECT_EQ(parse_tensor(file, "t.pb").data(), file.data.last(3).data());
}

TEST(Tensors, RefusesDataThatDoesNotFitTheShape) {
  expect_bad_tensor(tensor_header("t", DType::F32, {3}) + bytes_field(9, "12345678"), "holds 8 bytes");
  expect_bad_tensor(tensor_header("t", DType::I64, {1LL << 40}) + number_field(7, 1), "holds 8 bytes");
  expect_bad_tensor(tensor_header("t", DType::F32, {1}) + number_field(7, 1), "not stored as float32");
  expect_bad_tensor(tensor_header("t", DType::F32, {2, -1}), "negative");
  expect_bad_tensor(tensor_header("t", DType::F32, {1LL << 31, 1LL << 31}), "overflows");
  expect_bad_tensor(tensor_header("t", DType::F32, {0, 1LL << 40, 1LL << 40}), "overflows");
  expect_bad_tensor(tensor_header("t", DType::Bool, {1}) + bytes_field(9, "\x02"), "neither 0 nor 1");
  expect_error([] { parse(number_field(2, 8)); }, ErrorCode::Unsupported, {"string"});
}

class ExternalData : public ::testing::Test {
 protected:
  void SetUp() override {
    std::filesystem::create_directories(folder_);
    write_file(folder_ / "weights.bin", {raw<float>({1, 2, 3, 4})});
    write_file(root_ / "outside.bin", {raw<float>({5, 6})});
  }
  void TearDown() override { std::filesystem::remove_all(root_); }

  static std::string weight(const std::string& name, const std::string& location,
                            const std::string& offset = "0") {
    return tensor_header(name, DType::F32, {2}) + number_field(14, 1) +
           bytes_field(13, entry("location", location)) + bytes_field(13, entry("offset", offset));
  }

  Tensor load(const std::string& proto, bool allow_links = false) const {
    const Graph graph = Model().add(5, proto).output("w").import({"", folder_, allow_links});
    return graph.outputs[0].value.as<Constant>()->tensor;
  }

  void expect_refused(const std::string& proto, const std::string& phrase,
                      ErrorCode code = ErrorCode::InvalidModel) const {
    expect_error([&] { load(proto); }, code, {"initializer 'w'", phrase});
  }

  const Path root_ = Path(::testing::TempDir()) / fmt::format("kiln-external-{}", std::random_device()());
  const Path folder_ = root_ / "model";
};

TEST_F(ExternalData, ReadsEachFileOnce) {
  Model model;
  model.add(5, weight("a", "weights.bin")).add(5, weight("b", "./weights.bin", "8")).output("a").output("b");
  const Graph graph = model.import({"", folder_});
  const Tensor& a = graph.outputs[0].value.as<Constant>()->tensor;
  const Tensor& b = graph.outputs[1].value.as<Constant>()->tensor;
  EXPECT_THAT(b.to_reals(), ElementsAre(3, 4));
  EXPECT_EQ(b.elements<float>().data(), a.elements<float>().data() + 2);
}

TEST_F(ExternalData, MustLieInsideItsFile) {
  expect_refused(weight("w", "weights.bin", "12"), "past the end");
  expect_refused(weight("w", "weights.bin", "18446744073709551615"), "past the end");
  expect_refused(weight("w", "weights.bin", "-4"), "not a byte count");
  expect_refused(weight("w", "weights.bin") + bytes_field(13, entry("length", "12")), "holds 12 bytes");
  expect_refused(weight("w", "absent.bin"), "absent.bin", ErrorCode::File);
}

TEST_F(ExternalData, MustLieInsideTheModelsFolder) {
  expect_refused(weight("w", "../outside.bin"), "not a path inside");
  expect_refused(weight("w", to_utf8(root_ / "outside.bin")), "not a path inside");
  expect_refusal(Model().add(5, weight("w", "weights.bin")).output("w"), ErrorCode::InvalidModel,
                 {"by its path"});
}

TEST_F(ExternalData, FollowsLinksOutOfTheFolderOnlyOnRequest) {
  std::filesystem::create_symlink(root_ / "outside.bin", folder_ / "link.bin");
  expect_refused(weight("w", "link.bin"), "--allow-external-links");
  EXPECT_THAT(load(weight("w", "link.bin"), true).to_reals(), ElementsAre(5, 6));
}

}  // namespace
}  // namespace kiln::onnx::testing
