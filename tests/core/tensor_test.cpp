#include "core/tensor.h"

#include <cmath>
#include <cstring>
#include <numeric>
#include <random>

#include "core/memory.h"
#include "support/fails_with.h"

namespace kiln {
namespace {

using ::testing::ElementsAre;

Tensor converted(const Tensor& tensor, DType dtype) {
  Tensor result(dtype, tensor.shape());
  copy(tensor.view(), result.view());
  return result;
}

TEST(Tensor, IsAligned) { EXPECT_EQ(reinterpret_cast<uintptr_t>(Tensor(DType::U8, {3}).data()) % 64, 0U); }

TEST(Tensor, BorrowsAlignedDataAndCopiesTheRest) {
  alignas(4) std::byte bytes[9] = {};
  const int32_t values[] = {7, -8};
  std::memcpy(bytes + 1, values, sizeof values);
  EXPECT_EQ(Tensor(DType::I32, {2}, values, nullptr).data(), values);
  const Tensor moved(DType::I32, {2}, bytes + 1, nullptr);
  EXPECT_NE(moved.data(), bytes + 1);
  EXPECT_THAT(moved.to_integers(), ElementsAre(7, -8));
}

TEST(Tensor, RefusesImpossibleSizes) {
  EXPECT_THAT([] { Tensor(DType::F64, {int64_t{1} << 61}); }, fails_with(ErrorCode::InvalidArgument, "shape"));
  EXPECT_THAT([] { allocate_aligned(size_t{1} << 60); },
              fails_with(ErrorCode::OutOfMemory, "1152921504606846976 bytes"));
  EXPECT_THAT([] { Tensor::from_reals(DType::F32, {3}, {1}); }, fails_with(ErrorCode::InvalidArgument, "[3]"));
}

TEST(TensorView, Broadcasts) {
  const Tensor tensor(DType::F32, {3, 1});
  EXPECT_THAT(tensor.view().broadcast_to({2, 3, 4}).strides, ElementsAre(0, 1, 0));
  EXPECT_THAT([&] { tensor.view().broadcast_to({2, 4}); }, fails_with(ErrorCode::InvalidArgument, "[2, 4]"));
  EXPECT_THAT([&] { tensor.view().broadcast_to({3}); }, fails_with(ErrorCode::InvalidArgument, "[3, 1]"));
}

TEST(Copy, TurnsFloatsIntoIntegers) {
  const Tensor x = Tensor::from_reals(DType::F32, {5}, {-1.9, 0.5, 300, NAN, INFINITY});
  EXPECT_THAT(converted(x, DType::I64).to_integers(), ElementsAre(-1, 0, 300, 0, INT64_MAX));
  EXPECT_THAT(converted(x, DType::U8).to_integers(), ElementsAre(255, 0, 44, 0, 255));
  EXPECT_THAT(converted(x, DType::Bool).to_integers(), ElementsAre(1, 1, 1, 1, 1));
}

TEST(Copy, KeepsWideValues) {
  const Tensor x = Tensor::from_integers(DType::I64, {2}, {(int64_t{1} << 53) + 1, -1});
  EXPECT_EQ(converted(x, DType::U64).to_integers(), x.to_integers());
  EXPECT_THAT(converted(converted(x, DType::U64), DType::F32).to_reals(), ElementsAre(0x1p53, 0x1p64));
  EXPECT_THAT(converted(Tensor::from_reals(DType::F64, {1}, {16777217}), DType::I32).to_integers(),
              ElementsAre(16777217));
}

TEST(Copy, FollowsAnyStrides) {
  std::mt19937 random(1);
  for (int round = 0; round < 100; ++round) {
    Extents shape(random() % 4);
    for (int64_t& extent : shape) extent = random() % 50;
    std::vector<int64_t> places(element_count(shape));
    std::iota(places.begin(), places.end(), 0);
    const Tensor source = Tensor::from_integers(DType::I32, shape, places);

    TensorView from = source.view();
    int64_t origin = 0;
    for (int axis = 0; axis < from.rank() && !places.empty(); ++axis) {
      const size_t other = axis + random() % (from.rank() - axis);
      std::swap(from.shape[axis], from.shape[other]);
      std::swap(from.strides[axis], from.strides[other]);
      if (random() % 3 == 0)
        origin += (from.shape[axis] - 1) * std::exchange(from.strides[axis], -from.strides[axis]);
    }
    from.data = static_cast<int32_t*>(from.data) + origin;
    const Tensor result(round % 2 == 0 ? DType::I32 : DType::F64, from.shape);
    copy(from, result.view());

    for (int64_t& place : places) {
      int64_t number = std::exchange(place, origin);
      for (int axis = from.rank() - 1; axis >= 0; number /= from.shape[axis--]) {
        place += number % from.shape[axis] * from.strides[axis];
      }
    }
    ASSERT_EQ(result.to_integers(), places) << "round " << round;
  }
}

}  // namespace
}  // namespace kiln
