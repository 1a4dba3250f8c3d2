#include "values.h"

namespace kiln {
namespace {

TEST(Views, RearrangeElements) {
  const Value x = counting({2, 3});
  EXPECT_THAT(numbers(ops::transpose_matrices(x)), are({1, 4, 2, 5, 3, 6}));
  EXPECT_THAT(numbers(ops::slice(x, 1, 2, 2, -2)), are({3, 1, 6, 4}));
  EXPECT_THAT(numbers(ops::expand(counting({2, 1}), {1, 2, 2})), are({1, 1, 2, 2}));
  EXPECT_THAT(numbers(ops::concat({x, counting({2, 1})}, 1)), are({1, 2, 3, 1, 4, 5, 6, 2}));
}

TEST(Views, ReshapeFollowsStridesAndStorageTypes) {
  const Tensor x = evaluate_constant(counting({2, 3}));
  const Tensor y(DType::F16, {6});
  const TensorView columns{DType::F32, {3, 2}, {1, 3}, x.data()};
  Reshape().reference({{&columns, 1}, y.view(), {}});
  EXPECT_THAT(y.to_reals(), are({1, 4, 2, 5, 3, 6}));
}

TEST(Views, SimplifyAsTheyAreBuilt) {
  const Value x = counting({2, 3, 10});
  EXPECT_EQ(ops::reshape(ops::reshape(x, {60}), x.shape()), x);
  EXPECT_EQ(ops::transpose(ops::transpose(x, {1, 2, 0}), {2, 0, 1}), x);
  EXPECT_EQ(ops::transpose(ops::transpose(x, {1, 0, 2}), {0, 2, 1}).shape(), (Shape{3, 10, 2}));
  EXPECT_EQ(ops::slice(x, 1, 0, 3), x);
  EXPECT_EQ(ops::expand(x, x.shape()), x);
  EXPECT_EQ(ops::concat({ops::slice(x, 0, 7, 0), x}, 0), x);

  const Value line = counting({10});
  const Value twice = ops::slice(ops::slice(line, 0, 9, 5, -2), 0, 1, 2, 3);
  EXPECT_EQ(twice.input(0), line);
  EXPECT_THAT(numbers(twice), are({8, 2}));
}

TEST(Views, SimplifyingLosesNoGuard) {
  const Dim n = Dim::symbol(0, "n");
  const Value outer = ops::slice(ops::slice(counting({10}), 0, 0, 4), 0, 0, n);
  EXPECT_TRUE(guards_hold(outer, {4}));
  EXPECT_FALSE(guards_hold(outer, {5}));
}

TEST(Views, MayBeEmptyAtRunTime) {
  const Dim n = Dim::symbol(0, "n", 0);
  const Value part = ops::slice(list({1, 2}), 0, n - 1, n, -1);
  EXPECT_THAT(numbers(ops::concat({part, list({9})}, 0), {0}), are({9}));
  EXPECT_THAT(numbers(ops::concat({part, list({9})}, 0), {2}), are({2, 1, 9}));
  EXPECT_FALSE(guards_hold(part, {3}));
}

TEST(Views, RefuseImpossibleShapes) {
  const Value x = unknown({2, 3});
  EXPECT_THAT([&] { ops::reshape(x, {5}); }, is_invalid("6 and 5"));
  EXPECT_THAT([&] { ops::reshape(x, {-2, -3}); }, is_invalid("at least 0"));
  EXPECT_THAT([&] { ops::transpose(x, {1, 1}); }, is_invalid("[1, 1]"));
  EXPECT_THAT([&] { ops::slice(x, 1, 1, 3); }, is_invalid("at least 4"));
  EXPECT_THAT([&] { ops::slice(x, 1, 1, 3, -1); }, is_invalid("lowest index"));
  EXPECT_THAT([&] { ops::slice(x, 1, 0, 1, 0); }, is_invalid("step"));
  EXPECT_THAT([&] { ops::slice(x, 2, 0, 1); }, is_invalid("axis 2"));
  EXPECT_THAT([&] { ops::expand(x, {4, 3}); }, is_invalid("2 and 4"));
  EXPECT_THAT([&] { ops::concat({x, unknown({2, 4})}, 0); }, is_invalid("3 and 4"));
  EXPECT_THAT([&] { ops::concat({x, unknown({2})}, 0); }, is_invalid("ranks differ"));
}

TEST(Resize, Interpolates) {
  using scalar::Alignment;
  using scalar::Interpolation;
  const Value x = list({0, 4});
  EXPECT_THAT(numbers(ops::resize(list({1, 2}, DType::I8), {{0, 4}}, {})), are({1, 1, 2, 2}));
  EXPECT_THAT(numbers(ops::resize(x, {{0, 4}}, {Interpolation::Linear})), are({0, 1, 3, 4}));
  EXPECT_THAT(
      numbers(ops::resize(counting({2, 2}), {{0, 3}, {1, 3}}, {Interpolation::Linear, Alignment::Corners})),
      are({1, 1.5, 2, 2, 2.5, 3, 3, 3.5, 4}));
  EXPECT_THAT(numbers(ops::resize(x, {{0, 4}}, {Interpolation::Cubic, Alignment::Asymmetric})),
              are_near({0, 2, 4, 4.375}));
  EXPECT_THAT([] { ops::resize(unknown({0}), {{0, 2}}, {}); }, is_invalid("at least 1"));
  EXPECT_THAT([] { ops::resize(unknown({2}, DType::U8), {{0, 4}}, {Interpolation::Linear}); },
              is_invalid("uint8"));
}

TEST(Pad, HasFourModesAndCrops) {
  using scalar::PadMode;
  const auto padded = [](PadMode mode, int64_t before, int64_t after) {
    return numbers(ops::pad(counting({3}), {before}, {after}, mode, ops::scalar(9, DType::F32)));
  };
  EXPECT_THAT(padded(PadMode::Constant, -1, 2), are({2, 3, 9, 9}));
  EXPECT_THAT(padded(PadMode::Reflect, 3, 1), are({2, 3, 2, 1, 2, 3, 2}));
  EXPECT_THAT(padded(PadMode::Edge, 2, 1), are({1, 1, 1, 2, 3, 3}));
  EXPECT_THAT(padded(PadMode::Wrap, 1, 1), are({3, 1, 2, 3, 1}));
  EXPECT_THAT([&] { padded(PadMode::Constant, -2, -2); }, is_invalid("padded size"));
}

TEST(Gather, ReadsByIndex) {
  const Value x = counting({3, 2});
  EXPECT_THAT(numbers(ops::gather_elements(x, tensor({1, 2}, {2, -3}, DType::I32), 0)), are({5, 2}));
  const Value rows = ops::take(x, tensor({2, 1}, {-1, 0}, DType::I64), 0);
  EXPECT_EQ(rows.shape(), (Shape{2, 1, 2}));
  EXPECT_THAT(numbers(rows), are({5, 6, 1, 2}));
  EXPECT_THAT(numbers(ops::take(x, ops::scalar(1, DType::I64), 1)), are({2, 4, 6}));
}

TEST(Gather, RefusesBadIndices) {
  const Value x = counting({3, 2});
  EXPECT_THAT([&] { numbers(ops::take(x, list({-4}, DType::I64), 0)); },
              fails_with(ErrorCode::InvalidArgument, "index -4"));
  EXPECT_THAT([&] { ops::take(x, list({0}), 0); }, is_invalid("must be integers"));
  EXPECT_THAT([&] { ops::gather_elements(x, unknown({1, 3}, DType::I64), 0); }, is_invalid("at least 3"));
}

}  // namespace
}  // namespace kiln
