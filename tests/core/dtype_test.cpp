#include "core/dtype.h"

#include <gtest/gtest.h>

#include <cmath>

namespace kiln {
namespace {

TEST(DType, IsNumberedAsInOnnx) {
  EXPECT_EQ(dtype_from_onnx(10), DType::F16);
  EXPECT_EQ(dtype_from_onnx(8), std::nullopt);
  EXPECT_EQ(dtype_from_onnx((int64_t{1} << 32) + 1), std::nullopt);
  EXPECT_EQ(name_of(DType::BF16), "bfloat16");
  EXPECT_EQ(size_of(DType::U32), 4U);
}

TEST(Half, HasTheKnownValues) {
  EXPECT_EQ(half_to_float(0x3c00), 1);
  EXPECT_EQ(half_to_float(0xc100), -2.5F);
  EXPECT_EQ(half_to_float(0x7bff), 65504);
  EXPECT_EQ(half_to_float(0x0001), 0x1p-24F);
  EXPECT_EQ(half_to_float(0xfc00), -INFINITY);
  EXPECT_EQ(float_to_half(-0.0F), 0x8000);
  EXPECT_EQ(float_to_half(65519), 0x7bff);
  EXPECT_EQ(float_to_half(65520), 0x7c00);
  EXPECT_EQ(float_to_half(-1e30F), 0xfc00);
  EXPECT_TRUE(std::isnan(half_to_float(float_to_half(NAN))));
}

void expect_rounds_to_nearest_even(float (*widen)(uint16_t), uint16_t (*narrow)(float), uint16_t largest) {
  for (uint16_t bits = 0; bits < largest; ++bits) {
    const float low = widen(bits);
    const float middle = low + (widen(bits + 1) - low) / 2;
    ASSERT_EQ(narrow(low), bits);
    ASSERT_EQ(narrow(std::nextafter(middle, 0.0F)), bits);
    ASSERT_EQ(narrow(middle), bits + bits % 2);
    ASSERT_EQ(narrow(std::nextafter(middle, INFINITY)), bits + 1);
  }
}

TEST(Half, RoundsToNearestEven) { expect_rounds_to_nearest_even(half_to_float, float_to_half, 0x7bff); }

TEST(Bfloat, RoundsToNearestEven) { expect_rounds_to_nearest_even(bfloat_to_float, float_to_bfloat, 0x7f7f); }

TEST(Bfloat, KeepsEveryNan) {
  EXPECT_TRUE(std::isnan(bfloat_to_float(float_to_bfloat(std::bit_cast<float>(0x7f800001U)))));
}

}  // namespace
}  // namespace kiln
