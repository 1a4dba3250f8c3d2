#include "train/archive.h"

#include "onnx/writer.h"
#include "support/fails_with.h"
#include "train/file_fixtures.h"
#include "train/safetensors.h"

namespace kiln::train::file_tests {
namespace {

using namespace std::string_literals;
using onnx::testing::raw;

using Archives = WithFolder;

std::string with_header(const std::string& header, const std::string& data = "") {
  return raw<uint64_t>({header.size()}) + header + data;
}

std::string one_entry(const std::string& type, const std::string& shape, const std::string& offsets) {
  return fmt::format(R"({{"w":{{"dtype":"{}","shape":{},"data_offsets":{}}}}})", type, shape, offsets);
}

auto parsing(std::string file) {
  return [file = bytes_of(std::move(file))] { parse_archive(file, "file"); };
}

auto damaged(const std::string& phrase) { return fails_with(ErrorCode::InvalidModel, phrase); }

std::string two_torch_tensors() {
  return "\2\1w\6\2\1\2"s + raw<float>({1.5, -2}) + "\5count\4\0"s + raw<int64_t>({7});
}

TEST_F(Archives, SafetensorsKeepEveryTypeAndAlignIt) {
  using enum DType;
  Archive written{.metadata = {{"note", "caf\xc3\xa9 \"\n"}}};
  for (const DType dtype : {Bool, U8, I8, U16, I16, F16, BF16, U32, I32, F32, U64, I64, F64})
    written.tensors.emplace(name_of(dtype), random_tensor(dtype, {3, 1}, 1));
  written.tensors.emplace("scalar", random_tensor(F32, {}, 2));
  written.tensors.emplace("empty", Tensor(F32, {0, 4}));
  write_safetensors(file, written);

  const Bytes bytes = read_file(file);
  const Archive read = parse_archive(bytes, "file");
  EXPECT_EQ(read.metadata, written.metadata);
  ASSERT_EQ(read.tensors.size(), written.tensors.size());
  for (const auto& [name, tensor] : read.tensors) {
    const Tensor& expected = written.tensors.at(name);
    EXPECT_EQ(std::tuple(tensor.dtype(), tensor.shape(), tensor.to_reals()),
              std::tuple(expected.dtype(), expected.shape(), expected.to_reals()));
    EXPECT_LE(static_cast<size_t>(static_cast<std::byte*>(tensor.data()) - bytes.data.data()),
              bytes.data.size());
  }
}

TEST_F(Archives, AFailedWriteLeavesTheOldFile) {
  write_file(file, {"old"});
  EXPECT_THAT([&] { write_safetensors(file, {.metadata = {{"key", "\xff"}}}); }, refused("valid UTF-8"));
  EXPECT_THAT([&] { write_safetensors(file, {{{"__metadata__", Tensor()}}}); }, refused("cannot be named"));
  EXPECT_EQ(read_file(file).text(), "old");
}

TEST_F(Archives, ADamagedHeaderIsExplained) {
  const std::string eight(8, '\0'), entry = R"({"dtype":"F32","shape":[2],"data_offsets":[0,8]})";
  const std::pair<std::string, std::string> cases[] = {
      {"", "it is empty"},
      {raw<uint64_t>({UINT64_MAX}) + R"({"w":1})", "its header takes 18446744073709551615 bytes"},
      {with_header("{\"w\":"), "not JSON"},
      {with_header("{\"w\":" + std::string(100'000, '[')), "nested too deeply"},
      {with_header(R"({"w":3})"), "'w' has no dtype"},
      {with_header(R"({"__metadata__":{"a":1}})"), "must map names to text"},
      {with_header(fmt::format(R"({{"w":{0},"w":{0}}})", entry), eight), "has 'w' twice"},
      {with_header(fmt::format(R"({{"v":{0},"w":{0}}})", entry), eight),
       "starts at 0, but that before it ends at 8"},
      {with_header(one_entry("F32", "[-2]", "[0,8]"), eight), "the shape of 'w' must be"},
      {with_header(one_entry("F32", "[2.5]", "[0,8]"), eight), "the shape of 'w' must be"},
      {with_header(one_entry("F32", "[4294967296,4294967296]", "[0,0]")), "too large"},
      {with_header(one_entry("F32", "[0,4294967296,4294967296]", "[0,0]")), "too large"},
      {with_header(one_entry("F32", "[3]", "[0,8]"), eight), "takes 12 bytes, but its data_offsets are [0, 8]"},
      {with_header(one_entry("F32", "[2]", "[8,0]"), eight), "its data_offsets are [8, 0]"},
      {with_header(one_entry("F32", "[2]", "[0]"), eight), "its data_offsets are [0]"},
      {with_header(one_entry("F32", "[1000000000000]", "[0,4000000000000]"), eight), "cut short"},
      {with_header(one_entry("F32", "[1]", "[0,4]"), eight), "4 bytes follow its last tensor"},
      {with_header(one_entry("BOOL", "[1]", "[0,1]"), "\2"), "neither 0 nor 1"},
      {"<html>Not found</html>", "neither a safetensors file nor"}};
  for (const auto& [content, phrase] : cases) EXPECT_THAT(parsing(content), damaged(phrase));
  EXPECT_THAT(parsing(with_header(one_entry("C64", "[1]", "[0,8]"), eight)),
              fails_with(ErrorCode::Unsupported, "the type 'C64'"));
  EXPECT_THAT(parsing(with_header("{}" + std::string(17 << 20, ' '))),
              fails_with(ErrorCode::Unsupported, "Kiln allows 16777216"));
}

TEST_F(Archives, ReadsTorchSharp) {
  const Archive read = parse_archive(bytes_of(two_torch_tensors()), "file");
  EXPECT_EQ(read.tensors.at("w").shape(), (Extents{1, 2}));
  EXPECT_EQ(read.tensors.at("w").to_reals(), (std::vector{1.5, -2.0}));
  EXPECT_EQ(read.tensors.at("count").to_integers(), Extents{7});

  EXPECT_THAT(parsing(two_torch_tensors() + "x"), damaged("1 bytes follow"));
  EXPECT_THAT(parsing("\2\1w\0\0a\1w\0\0b"s), damaged("has 'w' twice"));
  EXPECT_THAT(parsing("\1\1w\6\x7f"), damaged("'w' has 127 axes"));
  EXPECT_THAT(parsing("\1\1w\6\1" + std::string(12, '\xff')), damaged("a size of 'w' is too large"));
  EXPECT_THAT(parsing("\1\1w\x09\0"s + "12345678"), fails_with(ErrorCode::Unsupported, "PyTorch's type 9"));
}

TEST_F(Archives, TorchSharpMayStartAsAnotherFormatDoes) {
  EXPECT_EQ(parse_archive(bytes_of("\1\1w\0\1\4ab{\""s), "file").tensors.at("w").size(), 4);
  std::string many = "\x80\2";  // 256, and also the start of a pickle.
  for (int i = 0; i < 256; ++i) many += fmt::format("\3{:03}", i) + "\0\0x"s;
  EXPECT_EQ(parse_archive(bytes_of(many), "file").tensors.size(), 256);
}

TEST_F(Archives, ReadsAFileThatTorchSharpWrote) {
  const char* shared = std::getenv("KILN_SHARED");
  if (!shared) GTEST_SKIP() << "KILN_SHARED does not name the folder of other tools' files";
  const Archive read = parse_archive(read_file(Path(shared) / "formats/torchsharp-state.dat"), "file");
  EXPECT_EQ(read.tensors.size(), 6);
  EXPECT_EQ(read.tensors.at("stack.0.weight").shape(), (Extents{32, 1, 3}));
  EXPECT_NEAR(read.tensors.at("stack.0.weight").to_reals()[0], -0.191664, 1e-6);
}

TEST_F(Archives, EveryTruncationIsRefused) {
  for (const std::string& whole : {two_torch_tensors(), with_header(one_entry("U8", "[4]", "[0,4]"), "abcd")}) {
    for (size_t size = 0; size < whole.size(); ++size)
      EXPECT_THAT(parsing(whole.substr(0, size)), damaged(size < 8 ? "" : "cut short")) << size;
  }
}

TEST_F(Archives, AMutatedFileIsReadOrRefused) {
  const std::string stored(read_file("tests/data/checkpoint-format-1.safetensors").text());
  std::minstd_rand random(1);
  for (const std::string& seed : {two_torch_tensors(), stored}) {
    int accepted = 0, rejected = 0;
    for (int round = 0; round < 5000; ++round) {
      std::string changed = seed;
      for (auto edits = 1 + random() % 3; edits > 0; --edits) {
        const size_t place = random() % changed.size();
        const char byte = random() % 2 ? static_cast<char>(random()) : seed[random() % seed.size()];
        changed.replace(place, random() % 4 > 0, random() % 8 > 0, byte);
      }
      try {
        size_t bytes = 0;
        for (const auto& entry : parse_archive(bytes_of(changed), "file").tensors)
          bytes += entry.second.byte_size();
        EXPECT_LT(bytes, changed.size());
        ++accepted;
      } catch (const Error& error) {
        EXPECT_THAT(error.code(), ::testing::AnyOf(ErrorCode::InvalidModel, ErrorCode::Unsupported))
            << error.what();
        ++rejected;
      }
    }
    EXPECT_GT(accepted, 50);
    EXPECT_GT(rejected, 50);
  }
}

}  // namespace
}  // namespace kiln::train::file_tests
