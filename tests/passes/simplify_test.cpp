#include "passes/pass_test.h"

namespace kiln::passes {
namespace {

using Duplicates = PassTest;
using Simplify = PassTest;

TEST_F(Duplicates, MergeThroughRepeatedSmallConstants) {
  const Value x = input({2, 3});
  const auto branch = [&] { return ops::softmax(ops::transpose(x * real(2), {1, 0}), 1); };
  const Values merged = after(merge_duplicates, {branch(), branch()});
  EXPECT_EQ(merged[0], merged[1]);
}

TEST_F(Duplicates, DifferInAnyAttribute) {
  const Value x = input({1, 4, 4}), w = weight({4, 4, 1});
  EXPECT_TRUE(
      keeps(merge_duplicates,
            {ops::softmax(x, 1), ops::softmax(x, 2), ops::softmax(x, 2, true), ops::slice(x, 1, 0, 2),
             ops::slice(x, 1, 1, 2), ops::slice(x, 1, 0, 2, 2), x * real(2), x * real(3), x + x, x * x,
             ops::conv(x, w, {{1, 1, 1, 1, 0}}), ops::conv(x, w, {{1, 1, 1, 0, 1}}), input({1, 4, 4})}));
}

TEST_F(Duplicates, LeaveNamedWeightsApart) {
  const Tensor ones = Tensor::from_reals(DType::F32, {2}, {1, 1});
  const Value x = input({2});
  EXPECT_TRUE(keeps(merge_duplicates, {x + ops::constant(ones, "a"), x + ops::constant(ones, "b")}));
}

TEST_F(Simplify, DropsArithmeticThatDoesNothing) {
  const Value x = input({3});
  EXPECT_EQ(after(simplify, {(real(1) * x + real(0)) / real(1) - real(0)})[0], x);
  EXPECT_TRUE(keeps(simplify, {real(0) - x, real(1) / x, x * real(1.001), x * ops::reshape(real(1), {1, 1})}));
}

TEST_F(Simplify, ComposesViews) {
  const Value x = input({2, 3, 4});
  const Values views = after(simplify, {ops::transpose(ops::transpose(x, {1, 2, 0}), {0, 2, 1}),
                                        ops::reshape(ops::reshape(x, {6, 4}), {2, 3, 4})});
  EXPECT_EQ(views[0].input(0), x);
  EXPECT_EQ(views[1], x);
}

TEST_F(Simplify, JoinsNeighbouringSlices) {
  const Value x = input({symbol(2), 6}), y = of(Fn::Relu, x);
  const auto part = [&](int start, int length) { return ops::slice(x, 1, start, length); };
  EXPECT_EQ(after(simplify, {ops::concat({part(0, 2), part(2, 4), y}, 1)})[0]->inputs, (Values{x, y}));
  EXPECT_EQ(after(simplify, {ops::concat({part(0, 2), part(2, 1), part(3, 3)}, 1)})[0], x);
  EXPECT_TRUE(
      keeps(simplify, {ops::concat({part(2, 4), part(0, 2)}, 1), ops::concat({part(0, 2), part(3, 2)}, 1),
                       ops::concat({part(0, 3), part(3, 3)}, 0)}));
}

TEST_F(Simplify, FlattensAConcatThatNothingElseUses) {
  const Value a = input({2, 2}), b = input({2, 2}), inner = ops::concat({a, b}, 0);
  EXPECT_EQ(after(simplify, {ops::concat({inner, a}, 0)})[0]->inputs, (Values{a, b, a}));
  EXPECT_TRUE(keeps(simplify, {ops::concat({inner, a}, 0), inner}));
  EXPECT_TRUE(keeps(simplify, {ops::concat({inner, input({4, 1})}, 1)}));
}

TEST_F(Simplify, DropsAnExpandOnlyIfTheMapKeepsItsShape) {
  const Value x = input({2, 3}), row = input({3}), rows = ops::expand(row, {2, 3});
  EXPECT_EQ(after(simplify, {x + rows})[0]->inputs, (Values{x, row}));
  EXPECT_EQ(after(simplify, {rows + rows})[0]->inputs, (Values{row, rows}));
  EXPECT_TRUE(keeps(simplify, {of(Fn::Relu, rows)}));
}

TEST_F(Simplify, FoldsOnlyZeroSpatialPaddingIntoAConv) {
  using scalar::PadMode;
  const Value x = input({1, 2, symbol(5), 5});
  const auto padded = [&](const Shape& before, PadMode mode, double fill) {
    const Value pad = ops::pad(x, before, {0, 0, 0, 2}, mode, real(fill));
    return ops::conv(pad, weight({3, pad.dim(1).constant(), 3, 3}), {{3, 2, 1, 1, 0}, {3, 1, 1, 0, 1}});
  };
  EXPECT_EQ(spelled(after(simplify, {padded({0, 0, 1, 1}, PadMode::Constant, 0)})), Names{"conv"});
  EXPECT_TRUE(keeps(simplify,
                    {padded({0, 0, 1, 1}, PadMode::Constant, 1), padded({0, 0, 1, 1}, PadMode::Edge, 0),
                     padded({0, 1, 1, 1}, PadMode::Constant, 0), padded({0, 0, 0, -1}, PadMode::Constant, 0)}));
}

}  // namespace
}  // namespace kiln::passes
