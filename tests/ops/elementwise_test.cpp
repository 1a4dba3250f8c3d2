#include "values.h"

namespace kiln {
namespace {

Expr scaled_relu() {
  Expr expr;
  const int sum =
      expr.append({.fn = Fn::Add, .args = {expr.append({.integer = 0}), expr.append({.integer = 1})}});
  const int half = expr.append({.fn = Fn::Literal, .real = 0.5});
  expr.append({.fn = Fn::Relu, .args = {expr.append({.fn = Fn::Mul, .args = {sum, half}})}});
  return expr;
}

TEST(Expr, SharesEqualInstructionsButNotSignedZeros) {
  Expr expr;
  const int zero = expr.append({.fn = Fn::Literal, .real = 0.0});
  EXPECT_NE(expr.append({.fn = Fn::Literal, .real = -0.0}), zero);
  EXPECT_EQ(expr.append({.fn = Fn::Literal, .args = {1, 1, 1}, .real = 0.0}), zero);
}

TEST(Expr, ComposesAndPrunes) {
  Expr expr;
  const int unused = expr.append({.integer = 0});
  const int x = expr.append({.fn = Fn::Exp, .args = {expr.append({.integer = 2})}});
  const int result = expr.append(scaled_relu(), std::array{x, x});
  EXPECT_EQ(expr.append(Expr(), std::array{unused}), unused);
  EXPECT_EQ(expr.ending_at(result).text(), "relu((exp(x2) + exp(x2)) * 0.5)");
  EXPECT_EQ(expr.ending_at(result).code.size(), expr.code.size() - 1);
}

TEST(Map, Broadcasts) {
  const Value result = ops::map(scaled_relu(), {tensor({2, 1}, {10, -2}), list({0, 2, 4})});
  EXPECT_EQ(result.shape(), (Shape{2, 3}));
  EXPECT_THAT(numbers(result), are({5, 6, 7, 0, 0, 1}));
  EXPECT_THAT(numbers(counting({0, 3}) + counting({3})), are({}));
}

TEST(Map, GuardsSizesThatMayDiffer) {
  const Value sum = unknown({Dim::symbol(0, "a"), 1}) + unknown({Dim::symbol(1, "b"), 4});
  EXPECT_EQ(sum.dim(1), 4);
  EXPECT_TRUE(guards_hold(sum, {3, 3}));
  EXPECT_FALSE(guards_hold(sum, {1, 3}));
}

TEST(Map, RefusesOperandsThatDoNotFit) {
  const Value integers = unknown({2}, DType::I32);
  EXPECT_THAT([] { unknown({2}) + unknown({3}); }, is_invalid("2 and 3"));
  EXPECT_THAT([&] { unknown({2}) + integers; }, is_invalid("float32 and int32"));
  EXPECT_THAT([&] { ops::call(Fn::Exp, {integers}); }, is_invalid("exp takes floats"));
  EXPECT_THAT([] { ops::call(Fn::Xor, {unknown({}), unknown({})}); }, is_invalid("takes integers"));
  EXPECT_THAT([] { ops::call(Fn::Add, {unknown({})}); }, is_invalid("1 operands"));
  EXPECT_THAT([] { ops::map(scaled_relu(), {unknown({})}); }, is_invalid("operand 1 of 1"));
}

TEST(Map, KnowsASingleFunction) {
  const Value x = unknown({2});
  EXPECT_EQ((x * x).as<Map>()->single_function(), Fn::Mul);
  EXPECT_EQ(ops::cast(x, DType::F16).as<Map>()->single_function(), Fn::Cast);
  EXPECT_EQ(ops::map(scaled_relu(), {x, x}).as<Map>()->single_function(), std::nullopt);
  EXPECT_EQ(ops::cast(x, DType::F32), x);
}

TEST(Map, ComparesAndChooses) {
  const Value x = list({1, NAN, 3});
  const Value small = ops::call(Fn::Less, {x, list({2})});
  EXPECT_EQ(small.dtype(), DType::Bool);
  EXPECT_THAT(numbers(ops::call(Fn::Where, {small, list({-1}), x})), are({-1, NAN, 3}));
  EXPECT_THAT(numbers(ops::call(Fn::Max, {x, list({2})})), are({2, NAN, 3}));
}

TEST(Map, IntegerArithmeticNeverTraps) {
  const Value a = list({7, -7, 5, -0x1p63}, DType::I64);
  const Value b = list({-2, 2, 0, -1}, DType::I64);
  EXPECT_THAT(numbers(a / b), are({-3, -3, 0, -0x1p63}));
  EXPECT_THAT(numbers(ops::call(Fn::Mod, {a, b})), are({-1, 1, 0, 0}));
  EXPECT_THAT(numbers(ops::call(Fn::Fmod, {a, b})), are({1, -1, 0, 0}));
}

TEST(Map, NarrowIntegersWrapAfterEachStep) {
  Expr expr;
  const int x = expr.append({.type = DType::U8});
  const int twice = expr.append({.fn = Fn::Add, .type = DType::U8, .args = {x, x}});
  const int two = expr.append({.fn = Fn::Literal, .type = DType::U8, .integer = 2});
  expr.append({.fn = Fn::Div, .type = DType::U8, .args = {twice, two}});
  EXPECT_THAT(numbers(ops::map(expr, {list({100, 200}, DType::U8)})), are({100, 72}));
}

TEST(Map, OnlyACastRoundsToHalf) {
  const auto add_and_subtract = [](bool cast) {
    Expr expr;
    const int x = expr.append({.type = DType::F16});
    const int one = expr.append({.fn = Fn::Literal, .type = DType::F16, .real = 1});
    int sum = expr.append({.fn = Fn::Add, .type = DType::F16, .args = {x, one}});
    if (cast) sum = expr.append({.fn = Fn::Cast, .type = DType::F16, .args = {sum}});
    expr.append({.fn = Fn::Sub, .type = DType::F16, .args = {sum, x}});
    return numbers(ops::map(expr, {list({2048}, DType::F16)}));
  };
  EXPECT_THAT(add_and_subtract(false), are({1}));
  EXPECT_THAT(add_and_subtract(true), are({0}));
}

TEST(EvaluateExpr, FollowsStorageTypesAndWorksInPlace) {
  const Tensor x = evaluate_constant(counting({300, 200}));
  const Tensor bias = Tensor::from_reals(DType::BF16, {300, 1}, std::vector<double>(300, -2));
  evaluate_expr(scaled_relu(), std::array{x.view(), bias.view()}, x.view());
  std::vector<double> expected(x.size());
  for (int i = 0; i < x.size(); ++i) expected[i] = std::max(i - 1, 0) * 0.5;
  EXPECT_EQ(x.to_reals(), expected);
}

TEST(Leaves, DependOnTheBindings) {
  const Dim n = Dim::symbol(0, "n");
  EXPECT_THAT(numbers(ops::dim_values({n * 2, 5}, {2}), {3}), are({6, 5}));
  EXPECT_THAT(numbers(ops::iota(n), {3}), are({0, 1, 2}));
  EXPECT_TRUE(ops::dim_values({4}, {}).as<Constant>());
}

TEST(Evaluate, ReshapingSharesMemory) {
  const Value x = counting({2, 3});
  EXPECT_EQ(evaluate_constant(ops::reshape(x, {6})).data(), x.as<Constant>()->tensor.data());
}

TEST(Evaluate, ChecksItsInputs) {
  const Value x = unknown({2});
  const Tensor right = Tensor::from_reals(DType::F32, {2}, {3, 4});
  const Tensor wrong(DType::F32, {3});
  const std::vector<Tensor> results = evaluate({x * x, x}, {&right, 1}, {});
  EXPECT_THAT(results[0].to_reals(), are({9, 16}));
  EXPECT_THAT(results[1].to_reals(), are({3, 4}));
  EXPECT_THAT([&] { evaluate({x}, {&wrong, 1}, {}); }, fails_with(ErrorCode::InvalidArgument, "float32 [3]"));
}

TEST(Evaluate, FindsScalars) {
  EXPECT_EQ(scalar_value(list({2}) * ops::scalar(4, DType::F32)), 8);
  EXPECT_EQ(scalar_value(list({1, 2})), std::nullopt);
  EXPECT_EQ(scalar_value(unknown({})), std::nullopt);
}

}  // namespace
}  // namespace kiln
