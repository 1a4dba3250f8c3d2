#include "passes/pass_test.h"

namespace kiln::passes {
namespace {

class Activations : public PassTest {
 protected:
  Names recognized(const Value& y) { return spelled(after(recognize_activations, {y})); }
  Value power(double exponent) { return ops::call(Fn::Pow, {x, real(exponent)}); }

  const Value x = input({64}, DType::F32, -4, 4);
  const Value half = real(0.5);
};

TEST_F(Activations, Silu) {
  EXPECT_EQ(recognized(of(Fn::Sigmoid, x) * x), Names{"silu(x0)"});
  EXPECT_TRUE(keeps(recognize_activations, {of(Fn::Sigmoid, x * real(1.702)) * x}));
}

TEST_F(Activations, GeluInEachOrder) {
  for (const Value& scaled : {x / real(1.4142135), real(0.70710678) * x}) {
    const Value gate = of(Fn::Erf, scaled) + real(1);
    for (const Value& y : {x * gate * half, x * half * gate, x * (half * gate), x * gate / real(2)}) {
      EXPECT_EQ(recognized(y), Names{"gelu(x0)"});
    }
  }
  EXPECT_TRUE(keeps(recognize_activations, {x * (of(Fn::Erf, x / real(1.41)) + real(1)) * half}));
}

TEST_F(Activations, GeluWithTanh) {
  const Value c = real(0.7978845608), k = real(0.044715);
  const auto gelu = [&](const Value& argument) { return half * x * (real(1) + of(Fn::Tanh, argument)); };
  for (const Value& argument : {c * (x + k * power(3)), c * (x + k * (x * (x * x))), c * (x + k * x * x * x),
                                x * c * (real(1) + k * x * x)}) {
    EXPECT_EQ(recognized(gelu(argument)), Names{"gelu_tanh(x0)"});
  }
  EXPECT_TRUE(keeps(recognize_activations, {gelu(c * (x + k * x * x))}));
}

TEST_F(Activations, SmallPowers) {
  EXPECT_EQ(recognized(power(2)), Names{"x0 * x1"});
  EXPECT_EQ(recognized(power(3)), (Names{"x0 * x1", "x0 * x1"}));
  EXPECT_EQ(recognized(ops::call(Fn::Pow, {input({8}, DType::F32, 0, 4), half})), Names{"sqrt(x0)"});
  EXPECT_TRUE(keeps(recognize_activations, {power(4)}));
}

class Normalizations : public PassTest {
 protected:
  static Value mean(const Value& y, int axis) { return ops::reduce(Reduce::Mean, y, {axis}); }
  static Value root_mean_square(const Value& y, int axis) {
    return of(Fn::Sqrt, mean(ops::call(Fn::Pow, {y, real(2)}), axis) + real(1e-2));
  }

  const Value x = input({symbol(2), 5, 8});
};

TEST_F(Normalizations, LayerNormWithItsDeviationComputedTwice) {
  const Value y = (x - mean(x, 2)) / root_mean_square(x - mean(x, 2), 2) * weight({8}) + weight({8});
  const Values result = after(optimized, {y});
  EXPECT_EQ(spelled(result), Names{"normalize: (x0 * x1) + x2"});
  EXPECT_TRUE(result[0].as<Normalize>()->centre);
}

TEST_F(Normalizations, RmsNorm) {
  for (const Value& y : {x / root_mean_square(x, 2), real(1) / root_mean_square(x, 2) * x}) {
    const Values result = after(optimized, {y});
    ASSERT_EQ(spelled(result), Names{"normalize"});
    EXPECT_FALSE(result[0].as<Normalize>()->centre);
  }
}

TEST_F(Normalizations, AMeanOverOtherAxesIsNotCentring) {
  const Value deviation = x - mean(x, 1);
  EXPECT_EQ(spelled(after(optimized, {deviation / root_mean_square(deviation, 2)})),
            (Names{"reduce_mean", "x0 - x1", "normalize"}));
}

TEST_F(Normalizations, AnotherTensorsStatisticsStay) {
  const Value y = input(x.shape());
  EXPECT_TRUE(keeps(recognize_normalizations, {x / of(Fn::Sqrt, mean(y * y, 2) + real(1e-2))}));
}

}  // namespace
}  // namespace kiln::passes
