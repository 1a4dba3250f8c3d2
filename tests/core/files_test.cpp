#include "core/files.h"

#include <random>

#include "core/cpu_quota.h"
#include "core/npy.h"
#include "core/os.h"
#include "support/fails_with.h"

namespace kiln {
namespace {

namespace fs = std::filesystem;
using ::testing::ElementsAre;

class Files : public ::testing::Test {
 public:
  Files() { fs::create_directory(folder_); }
  ~Files() override { fs::remove_all(folder_); }

  ptrdiff_t entries() const { return std::distance(fs::directory_iterator(folder_), {}); }

  const Path folder_ = fs::temp_directory_path() / fmt::format("kiln-files-{}", std::random_device()());
};

TEST_F(Files, OfAControlGroupGiveItsCores) {
  EXPECT_EQ(cores_in_quota(folder_), 0);
  fs::create_directory(folder_ / "cpu");
  write_file(folder_ / "cpu/cpu.cfs_period_us", {"100000\n"});
  for (const auto& [text, cores] : {std::pair("-1\n", 0), {"300000\n", 3}}) {
    write_file(folder_ / "cpu/cpu.cfs_quota_us", {text});
    EXPECT_EQ(cores_in_quota(folder_), cores) << text;
  }
  for (const auto& [text, cores] :
       {std::pair("max 100000\n", 0), {"150000 100000\n", 2}, {"1 9", 1}, {"5 0", 0}}) {
    write_file(folder_ / "cpu.max", {text});
    EXPECT_EQ(cores_in_quota(folder_), cores) << text;
  }
}

TEST_F(Files, AreReplacedWhole) {
  const Path path = folder_ / path_from_utf8("größe.bin");
  write_file(path, {"a long first version"});
  write_file(path, {"one", "", "two"});
  const Bytes bytes = read_file(path);
  EXPECT_EQ(bytes.text(), "onetwo");
  EXPECT_EQ(reinterpret_cast<uintptr_t>(bytes.data.data()) % 64, 0U);
  EXPECT_EQ(to_utf8(path.filename()), "größe.bin");
  EXPECT_EQ(entries(), 1);
}

TEST_F(Files, MayBeEmpty) {
  write_file(folder_ / "empty", {});
  EXPECT_TRUE(read_file(folder_ / "empty").data.empty());
}

TEST_F(Files, ErrorsNameThePathAndCause) {
  EXPECT_THAT([&] { read_file(folder_ / "absent"); }, fails_with(ErrorCode::File, "absent': No such file"));
  EXPECT_THAT([&] { read_file(folder_); }, fails_with(ErrorCode::File, "it is a folder"));
  EXPECT_THAT([&] { write_file(folder_ / "no" / "file", {"x"}); },
              fails_with(ErrorCode::File, "file': No such"));
}

TEST_F(Files, AFailedWriteLeavesNothing) {
  fs::create_directory(folder_ / "taken");
  EXPECT_THAT([&] { write_file(folder_ / "taken", {"x"}); }, fails_with(ErrorCode::File, "taken"));
  EXPECT_EQ(entries(), 1);
}

TEST_F(Files, SavedNpyReadsBack) {
  for (const DType dtype : {DType::F16, DType::BF16, DType::F64, DType::U8, DType::I64, DType::Bool}) {
    for (const Extents& shape : {Extents{}, Extents{3}, Extents{2, 0}, Extents{2, 1, 3}}) {
      const Tensor saved = Tensor::from_reals(dtype, shape, std::vector<double>(element_count(shape), 5));
      save_npy(saved, folder_ / "x.npy");
      const Bytes file = read_file(folder_ / "x.npy");
      const Tensor loaded = parse_npy(file, "x.npy");
      EXPECT_EQ(loaded.dtype(), dtype == DType::BF16 ? DType::F32 : dtype);
      EXPECT_EQ(loaded.shape(), shape);
      EXPECT_EQ(loaded.to_reals(), saved.to_reals());
      EXPECT_EQ((file.data.size() - loaded.byte_size()) % 64, 0U);
    }
  }
}

Tensor parse_text(const std::string& text) {
  const auto owner = std::make_shared<std::string>(text);
  return parse_npy({std::as_bytes(std::span(*owner)), owner}, "x.npy");
}

std::string npy(std::string_view type, std::string_view shape, const std::vector<char>& data,
                bool fortran = false, char version = 1) {
  const std::string header = fmt::format("{{'descr': {}, 'fortran_order': {}, 'shape': {}, }}\n", type,
                                         fortran ? "True" : "False", shape);
  return "\x93NUMPY" + std::string{version, 0, static_cast<char>(header.size())} +
         std::string(version == 1 ? 1 : 3, 0) + header + std::string(data.begin(), data.end());
}

TEST(Npy, ReadsEachVersion) {
  for (const char version : {1, 2, 3}) {
    EXPECT_THAT(parse_text(npy("'<i2'", "(2,)", {1, 0, 0, 1}, false, version)).to_integers(),
                ElementsAre(1, 256));
  }
}

TEST(Npy, ConvertsOtherLayouts) {
  EXPECT_THAT(parse_text(npy("'>i2'", "(2,)", {1, 0, 0, 1})).to_integers(), ElementsAre(256, 1));
  const Tensor fortran = parse_text(npy("'|u1'", "(2, 3)", {1, 4, 2, 5, 3, 6}, true));
  EXPECT_THAT(fortran.shape(), ElementsAre(2, 3));
  EXPECT_THAT(fortran.to_integers(), ElementsAre(1, 2, 3, 4, 5, 6));
  const Tensor truths = parse_text(npy("'|b1'", "(2,)", {0, 7}));
  EXPECT_EQ(truths.elements<uint8_t>()[1], 1);
}

TEST(Npy, SaysWhatItCannotRead) {
  const auto parsing = [](const std::string& text) { return [=] { parse_text(text); }; };
  EXPECT_THAT(parsing(npy("'|O'", "(1,)", {})),
              fails_with(ErrorCode::Unsupported, "'x.npy' holds Python objects"));
  EXPECT_THAT(parsing(npy("'<U3'", "(1,)", {})), fails_with(ErrorCode::Unsupported, "strings"));
  EXPECT_THAT(parsing(npy("'<c8'", "(1,)", {})), fails_with(ErrorCode::Unsupported, "c8"));
  EXPECT_THAT(parsing(npy("[('a', '<f4')]", "(1,)", {})), fails_with(ErrorCode::Unsupported, "records"));
  EXPECT_THAT(parsing(npy("'<f4'", "(2,)", {0})), fails_with(ErrorCode::InvalidArgument, "needs 8 bytes"));
  EXPECT_THAT(parsing(npy("'<f4'", "(-1,)", {})), fails_with(ErrorCode::InvalidArgument, "not a size"));
  EXPECT_THAT(parsing(npy("'<f4'", "(4294967296, 4294967296)", {})),
              fails_with(ErrorCode::InvalidArgument, "too large"));
  EXPECT_THAT(parsing(npy("'<f4'", "()", {}, false, 4)),
              fails_with(ErrorCode::InvalidArgument, "version is 4"));
}

TEST(Npy, RefusesEveryTruncation) {
  const std::string whole = npy("'<i2'", "(1, 2)", {1, 0, 2, 0});
  for (size_t size = 0; size < whole.size(); ++size) {
    EXPECT_THAT([&] { parse_text(whole.substr(0, size)); }, fails_with(ErrorCode::InvalidArgument, "x.npy"));
  }
}

TEST(Os, SaysWhyALibraryDoesNotLoad) {
  const os::Library library = os::load_library("kiln-no-such-library");
  EXPECT_EQ(library.symbol("malloc"), nullptr);
  EXPECT_THAT(library.error, ::testing::HasSubstr("kiln-no-such-library"));
}

TEST(Os, FindsTheProgramsFolder) {
  EXPECT_TRUE(fs::exists(os::library_folder() / (os::kWindows ? "test_core.exe" : "test_core")));
}

TEST(Os, ReadsTheEnvironment) {
  EXPECT_TRUE(os::environment("PATH"));
  EXPECT_FALSE(os::environment("KILN_NO_SUCH_VARIABLE"));
}

}  // namespace
}  // namespace kiln
