#include "values.h"

namespace kiln {
namespace {

TEST(Conv, SlidesItsWindow) {
  EXPECT_THAT(numbers(ops::conv(counting({1, 1, 3, 3}), counting({1, 1, 2, 2}), {{2}, {2}})),
              are({37, 47, 67, 77}));
  const Value weights = tensor({1, 1, 2}, {1, 10});
  EXPECT_THAT(numbers(ops::conv(counting({1, 1, 5}), weights, {{2, 2, 2, 1, 1}})), are({20, 42, 4}));
}

TEST(Conv, KeepsGroupsApart) {
  EXPECT_THAT(numbers(ops::conv(counting({1, 4, 1}), counting({4, 2, 1}), {{1}}, 2)), are({5, 11, 39, 53}));
  EXPECT_THAT(numbers(ops::conv_transpose(counting({1, 4, 1}), counting({4, 2, 1}), {{1}}, 2)),
              are({7, 10, 43, 50}));
}

TEST(Conv, TransposedSpreadsAndCrops) {
  const Value x = tensor({1, 1, 2}, {1, 10});
  const Value weights = counting({1, 1, 3});
  EXPECT_THAT(numbers(ops::conv_transpose(x, weights, {{3, 2}})), are({1, 2, 13, 20, 30}));
  EXPECT_THAT(numbers(ops::conv_transpose(x, weights, {{3, 2, 1, 1, -1}})), are({2, 13, 20, 30, 0}));
}

TEST(Conv, GuardsThatTheWindowFits) {
  const Value y = ops::conv(unknown({1, 1, Dim::symbol(0, "w")}), unknown({4, 1, 5}), {{5, 2, 1, 1, 0}});
  EXPECT_EQ(evaluate(y.shape(), {9}), (Extents{1, 4, 3}));
  EXPECT_TRUE(guards_hold(y, {4}));
  EXPECT_FALSE(guards_hold(y, {3}));
}

TEST(Conv, RefusesOperandsThatDoNotFit) {
  const Value x = unknown({1, 4, 8});
  EXPECT_THAT([&] { ops::conv(x, unknown({2, 3, 1}), {{1}}); }, is_invalid("channels"));
  EXPECT_THAT([&] { ops::conv(x, unknown({3, 2, 1}), {{1}}, 2); }, is_invalid("2 groups"));
  EXPECT_THAT([&] { ops::conv(x, unknown({2, 4, 1}), {{1}}, 0); }, is_invalid("0 groups"));
  EXPECT_THAT([&] { ops::conv(x, unknown({2, 4, 3}), {{2}}); }, is_invalid("weights and the window"));
  EXPECT_THAT([&] { ops::conv(x, unknown({2, 4, 9}), {{9}}); }, is_invalid("at least 9"));
  EXPECT_THAT([&] { ops::conv(x, unknown({2, 4, 1}), {{1, 0}}); }, is_invalid("stride"));
  EXPECT_THAT([&] { ops::conv(x, unknown({2, 4, 1}), {{1}, {1}}); }, is_invalid("2 spatial axes"));
}

TEST(Pool, TreatsPaddingByItsKind) {
  const auto pooled = [](Pool::Kind kind) {
    return numbers(ops::pool(kind, tensor({1, 1, 4}, {-3, -6, -9, -12}), {{3, 2, 1, 1, 1}}, true));
  };
  EXPECT_THAT(pooled(Pool::Max), are({-3, -6, -12}));
  EXPECT_THAT(pooled(Pool::Average), are({-4.5, -9, -12}));
  EXPECT_THAT(pooled(Pool::PaddedAverage), are({-3, -9, -6}));
  EXPECT_THAT(numbers(ops::pool(Pool::Max, counting({1, 1, 2, 4}, DType::U8), {{2, 2}, {2, 2}})), are({6, 8}));
}

TEST(Pool, CeilModeStartsEveryWindowBeforeTheInputEnds) {
  const auto length = [](int64_t size, const WindowAxis& axis) {
    return ops::pool(Pool::Max, unknown({1, 1, size}), {axis}, true).dim(2);
  };
  EXPECT_EQ(length(5, {2, 2}), 3);
  EXPECT_EQ(length(5, {2, 2, 1, 1, 1}), 3);
  EXPECT_EQ(length(2, {1, 2}), 1);
  EXPECT_EQ(length(2, {3, 2}), 1);
}

}  // namespace
}  // namespace kiln
