#include <array>
#include <vector>

#include "fixtures.h"

namespace kiln::testing {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;

static_assert(dtype_of<long long>() == DType::Int64 && dtype_of<uint16_t>() == DType::UInt16);

template <class Values>
concept Borrowable = requires(Values&& values) { Tensor::borrow(std::forward<Values>(values), {}); };
static_assert(Borrowable<std::vector<float>&> && !Borrowable<std::vector<float>>, "a temporary would dangle");

TEST(Tensor, StartsAsZeros) {
  const Tensor tensor(DType::Int32, {2, 3});
  EXPECT_EQ(tensor.shape(), (Shape{2, 3}));
  EXPECT_EQ(tensor.bytes().size(), 24U);
  EXPECT_THAT(values_of<int32_t>(tensor), Each(0));
}

TEST(Tensor, MayBeAScalarOrEmpty) {
  EXPECT_EQ(Tensor(DType::Float64, {}).values<double>().size(), 1U);
  EXPECT_EQ(Tensor(DType::Float64, {4, 0}).values<double>().size(), 0U);
}

TEST(Tensor, BorrowSeesLaterWritesAndCopyDoesNot) {
  std::array<float, 2> source = {1, 2};
  const Tensor borrowed = Tensor::borrow(source, {2});
  const Tensor copied = Tensor::copy(source, {2});
  source[0] = 5;
  EXPECT_THAT(values_of<float>(borrowed), ElementsAre(5, 2));
  EXPECT_THAT(values_of<float>(copied), ElementsAre(1, 2));
}

TEST(Tensor, CopiesShareElementsAndKeepThemAlive) {
  auto original = std::make_unique<Tensor>(DType::UInt8, Shape{1});
  const Tensor shared = *original;
  original->mutable_values<uint8_t>()[0] = 7;
  original.reset();
  EXPECT_THAT(values_of<uint8_t>(shared), ElementsAre(7));
}

TEST(Tensor, RejectsMisuse) {
  constexpr ErrorCode kInvalid = ErrorCode::InvalidArgument;
  const std::array<float, 2> two = {1, 2};
  EXPECT_THAT([&] { Tensor::borrow(two, {3}); }, fails_with(kInvalid, "needs 12 bytes, but the data has 8"));
  EXPECT_THAT([&] { Tensor::borrow(two, {2}).values<int32_t>(); }, fails_with(kInvalid, "read as int32"));
  EXPECT_THAT([&] { Tensor::borrow(two, {2}).mutable_values<float>(); }, fails_with(kInvalid, "read-only"));
  EXPECT_THAT([] { return Tensor(DType::Bool, {2, -1}); }, fails_with(kInvalid, "negative size"));
  EXPECT_THAT([] { return Tensor(DType::Int64, {1LL << 31, 1LL << 31}); }, fails_with(kInvalid, "too large"));
}

TEST(Tensor, SurvivesAFileWithANonAsciiName) {
  const TempFolder folder;
  const std::filesystem::path path = folder / u8"größe-画像.npy";
  Tensor::copy(std::vector<int64_t>{1, -2, 3, 1LL << 40}, {2, 2}).save(path);

  EXPECT_TRUE(std::filesystem::exists(path));
  const Tensor loaded = Tensor::load(path);
  EXPECT_EQ(loaded.shape(), (Shape{2, 2}));
  EXPECT_THAT(values_of<int64_t>(loaded), ElementsAre(1, -2, 3, 1LL << 40));
}

TEST(Tensor, NamesAFileThatItCannotUse) {
  const TempFolder folder;
  EXPECT_THAT([&] { Tensor::load(folder / "absent.npy"); }, fails_with(ErrorCode::File, "absent.npy"));
  EXPECT_THAT([&] { Tensor(DType::Bool, {1}).save(folder / "absent" / "x.npy"); },
              fails_with(ErrorCode::File, "x.npy"));
}

}  // namespace
}  // namespace kiln::testing
