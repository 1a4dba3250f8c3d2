#include "values.h"

namespace kiln {
namespace {

TEST(Reduce, KeepsTheRank) {
  const Value x = counting({2, 2, 2});
  EXPECT_EQ(ops::reduce(Reduce::Sum, x, {2, 0}).shape(), (Shape{1, 2, 1}));
  EXPECT_THAT(numbers(ops::reduce(Reduce::Sum, x, {2, 0})), are({14, 22}));
  EXPECT_THAT(numbers(ops::reduce(Reduce::Mean, x, {1})), are({2, 3, 6, 7}));
  EXPECT_THAT(numbers(ops::reduce(Reduce::Product, x, {0})), are({5, 12, 21, 32}));
  EXPECT_THAT(numbers(ops::reduce(Reduce::Min, x, {1, 2})), are({1, 5}));
}

TEST(Reduce, SumsExactly) {
  EXPECT_THAT(numbers(ops::reduce(Reduce::Sum, list({0x1p24, 1, 1}), {0})), are({0x1p24 + 2}));
  EXPECT_THAT(numbers(ops::reduce(Reduce::Sum, list({0x1p60, 1, -0x1p60}, DType::I64), {0})), are({1}));
}

TEST(Reduce, FindsTheFirstExtremeOrNan) {
  const Value x = tensor({2, 4}, {1, 3, 3, 1, 5, NAN, 9, NAN});
  EXPECT_EQ(ops::reduce(Reduce::ArgMax, x, {1}).dtype(), DType::I64);
  EXPECT_THAT(numbers(ops::reduce(Reduce::ArgMax, x, {1})), are({1, 1}));
  EXPECT_THAT(numbers(ops::reduce(Reduce::ArgMin, x, {1})), are({0, 1}));
  EXPECT_THAT(numbers(ops::reduce(Reduce::Max, x, {1})), are({3, NAN}));
}

TEST(Reduce, OfNothingIsTheIdentity) {
  const auto of_nothing = [](Reduce::Kind kind, DType dtype) {
    return numbers(ops::reduce(kind, list({}, dtype), {0}));
  };
  EXPECT_THAT(of_nothing(Reduce::Sum, DType::F32), are({0}));
  EXPECT_THAT(of_nothing(Reduce::Product, DType::I32), are({1}));
  EXPECT_THAT(of_nothing(Reduce::Max, DType::F16), are({-INFINITY}));
  EXPECT_THAT(of_nothing(Reduce::Max, DType::I8), are({-128}));
  EXPECT_THAT(of_nothing(Reduce::Min, DType::U16), are({65535}));
  EXPECT_THAT(of_nothing(Reduce::Min, DType::Bool), are({1}));
  EXPECT_THAT([&] { of_nothing(Reduce::ArgMax, DType::F32); }, is_invalid("at least 1"));
}

TEST(Reduce, RefusesBadAxes) {
  EXPECT_THAT([] { ops::reduce(Reduce::Sum, unknown({2}), {1}); }, is_invalid("axis 1"));
  EXPECT_THAT([] { ops::reduce(Reduce::Sum, unknown({2}), {0, 0}); }, is_invalid("twice"));
  EXPECT_THAT([] { ops::reduce(Reduce::ArgMin, unknown({2, 2}), {0, 1}); }, is_invalid("one axis"));
}

TEST(Softmax, WorksOnAnyAxisWithoutOverflow) {
  const Value x = tensor({2, 2}, {1000, 0, 1000, std::log(3)});
  EXPECT_THAT(numbers(ops::softmax(x, 0)), are_near({0.5, 0.25, 0.5, 0.75}));
  EXPECT_THAT(numbers(ops::softmax(list({0, -200}), 0, true)), are_near({0, -200}));
}

TEST(Normalize, CentresOrNot) {
  EXPECT_THAT(numbers(ops::normalize(tensor({2, 2}, {1, 0, 5, 0}), {0}, 12)), are({-0.5, 0, 0.5, 0}));
  EXPECT_THAT(numbers(ops::normalize(list({1, 7}), {0}, 0, false)), are_near({0.2, 1.4}));
}

TEST(BatchNorm, UsesEachChannelsStatistics) {
  const auto apply = [](const Value& x) {
    return ops::batch_norm(x, list({2, 1}), list({0, 10}), list({1, 0}), list({3, 0}), 1);
  };
  EXPECT_THAT(numbers(apply(counting({1, 2, 2}))), are({0, 1, 13, 14}));
  EXPECT_THAT([&] { apply(unknown({1, 3})); }, is_invalid("3 and 2"));
}

TEST(MatMul, BroadcastsLeadingAxes) {
  const Value product = ops::matmul(counting({2, 1, 1, 2}, DType::I32), counting({2, 2, 1}, DType::I32));
  EXPECT_EQ(product.shape(), (Shape{2, 2, 1, 1}));
  EXPECT_THAT(numbers(product), are({5, 11, 11, 25}));
  EXPECT_THAT(numbers(ops::matmul(counting({2, 2}), counting({2, 3}))), are({9, 12, 15, 19, 26, 33}));
  EXPECT_THAT(numbers(ops::matmul(counting({2, 0}), counting({0, 1}))), are({0, 0}));
  EXPECT_THAT([] { ops::matmul(unknown({2, 3}), unknown({4, 2})); }, is_invalid("3 and 4"));
  EXPECT_THAT([] { ops::matmul(unknown({3}), unknown({3, 2})); }, is_invalid("needs matrices"));
}

TEST(MatMul, GivesItsEpilogueTheUnroundedResult) {
  const Value a = tensor({1, 2}, {2048, 1}, DType::F16);
  const Value b = tensor({2, 1}, {1, 1}, DType::F16);
  const auto op = MatMul().with_epilogue((a - a).as<Map>()->expr);
  EXPECT_THAT(numbers(make_node(op, {a, b, list({2048}, DType::F16)})), are({1}));
  EXPECT_THAT([&] { make_node(op, {a, b, a}); }, is_invalid("fused operand"));
}

TEST(Attention, WeighsTheValues) {
  const Value q = tensor({2, 1}, {0, 2 * std::log(3)});
  const Value k = tensor({2, 1}, {0, 1});
  const Value v = tensor({2, 1}, {0, 4});
  const Value mask = tensor({2, 2}, {-INFINITY, 0, -INFINITY, -INFINITY});
  EXPECT_THAT(numbers(ops::attention(q, k, v, {}, 0.5F)), are_near({2, 3}));
  EXPECT_THAT(numbers(ops::attention(q, k, v, mask, 0.5F)), are({4, NAN}));
  EXPECT_THAT(numbers(ops::attention(q, k, v, mask, 0.5F, true)), are({4, 0}));
  EXPECT_THAT([&] { ops::attention(q, k, unknown({3, 1}), {}, 1); }, is_invalid("keys and values"));
  EXPECT_THAT([&] { ops::attention(q, k, unknown({2, 257}), {}, 1); }, is_invalid("257"));
}

}  // namespace
}  // namespace kiln
