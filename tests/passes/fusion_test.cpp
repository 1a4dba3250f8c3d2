#include <random>

#include "passes/formula.h"
#include "passes/pass_test.h"

namespace kiln::passes {
namespace {

using Chains = PassTest;
using Epilogues = PassTest;

Value hard_swish(const Value& x) {
  const auto number = [&](double value) { return ops::scalar(value, x.dtype()); };
  return x * ops::call(Fn::Min, {ops::call(Fn::Relu, {x + number(3)}), number(6)}) / number(6);
}

TEST_F(Chains, TakeADiamondWhole) {
  EXPECT_EQ(spelled(after(fuse_chains, {hard_swish(of(Fn::Neg, input({9})))})),
            Names{"(neg(x0) * min(relu(neg(x0) + 3), 6)) / 6"});
}

TEST_F(Chains, DoNotRecomputeASharedResult) {
  const Value shared = of(Fn::Exp, input({9}));
  EXPECT_EQ(spelled(after(fuse_chains, {of(Fn::Neg, shared), of(Fn::Sqrt, shared)})),
            (Names{"exp(x0)", "neg(x0)", "sqrt(x0)"}));
}

TEST_F(Chains, RepeatOnlyCheapWorkOfASmallerTensor) {
  const Value x = input({4, 9}), gate = input({4, 1});
  EXPECT_EQ(kernels(after(fuse_chains, {x * of(Fn::Neg, gate)})).size(), 1U);
  EXPECT_EQ(spelled(after(fuse_chains, {x * of(Fn::Sigmoid, gate)})), (Names{"sigmoid(x0)", "x0 * x1"}));
}

TEST_F(Chains, LeaveConstantWorkOutside) {
  const Value scale = of(Fn::Exp, weight({9}));
  EXPECT_EQ(after(fuse_chains, {input({9}) * scale})[0].input(1), scale);
}

TEST_F(Chains, KeepARoundingCast) {
  const Value y = ops::cast(ops::cast(input({64}), DType::F16), DType::F32);
  EXPECT_EQ(spelled(after(fuse_chains, {y}, 0)), Names{"float32(float16(x0))"});
}

TEST_F(Chains, KeepEveryBitOfAnIntegerLiteral) {
  const Value large = ops::constant(Tensor::from_integers(DType::I64, {}, {(int64_t{1} << 60) + 1}));
  EXPECT_EQ(spelled(after(fuse_chains, {input({4}, DType::I64) + large})), Names{"x0 + 1152921504606846977"});
}

TEST_F(Chains, KeepAConstantThatGivesTheRank) {
  EXPECT_EQ(after(fuse_chains, {of(Fn::Relu, input({4}) * weight({1, 1}))})[0]->inputs.size(), 2U);
}

TEST_F(Chains, AreBounded) {
  Value y = linear(input({2, 8}));
  for (int i = 0; i < 30; ++i) y = y + input({2, 8});
  for (int i = 0; i < 300; ++i) y = of(Fn::Sin, y);
  const Values fused = kernels(after(optimized, {y}));
  EXPECT_LE(fused.size(), 10U);
  for (const Value& node : fused) {
    const Fusable* layer = node.as<Fusable>();
    EXPECT_LE(node->inputs.size(), kMostOperands + (layer ? layer->own_inputs() : 0));
    EXPECT_LE((layer ? layer->epilogue : node.as<Map>()->expr).code.size(), kLongestFormula);
  }
}

TEST_F(Epilogues, TakeBiasActivationAndResidual) {
  const Value x = input({symbol(2), 8, 3, 3}), layer = conv(x);
  layer->label = "stem";
  const Values fused = after(optimized, {of(Fn::Relu, layer + weight({8, 1, 1})) + x});
  EXPECT_EQ(spelled(fused), Names{"conv: relu(x0 + x1) + x2"});
  EXPECT_EQ(fused[0]->label, "stem");
  EXPECT_EQ(kernels(after(optimized, {hard_swish(biased_conv(x))})).size(), 1U);
}

TEST_F(Epilogues, TheDeeperBranchTakesTheSumAndTheOtherKeepsItsBias) {
  const Value x = input({1, 8, 3, 3});
  const Value shortcut = biased_conv(x), main = biased_conv(of(Fn::Relu, biased_conv(x)));
  for (const Value& sum : {shortcut + main, main + shortcut}) {
    EXPECT_EQ(spelled(after(optimized, {of(Fn::Relu, sum)})).size(), 3U);
    const Value fused = after(optimized, {of(Fn::Relu, sum)})[0];
    EXPECT_EQ(spelled({fused.input(0)}), Names{"conv: relu(x0 + x1)"});
    EXPECT_EQ(spelled({fused.input(3)}), Names{"conv: x0 + x1"});
  }
}

TEST_F(Epilogues, ReachAMatMulThroughAReshape) {
  const Dim batch = symbol(2);
  const Value x = input({batch, 3, 8});
  const Value y = ops::reshape(linear(ops::reshape(x, {batch * 3, 8})), x.shape());
  EXPECT_EQ(spelled(after(optimized, {of(Fn::Relu, y + weight({1, 1, 8})) + x})),
            Names{"matmul: relu(x0 + x1) + x2"});
  EXPECT_TRUE(keeps(fuse_epilogues, {y + weight({3, 1})}));
}

TEST_F(Epilogues, MayConvertTheResult) {
  const Value y = ops::cast(linear(input({3, 8})), DType::F16);
  EXPECT_EQ(spelled(after(optimized, {y}, 0)), Names{"matmul: float16(x0)"});
}

TEST_F(Epilogues, LeaveNearMisses) {
  const Value x = input({3, 8}), shared = linear(x);
  EXPECT_TRUE(keeps(fuse_epilogues, {of(Fn::Relu, shared), shared, linear(x) + input({2, 3, 8}),
                                     ops::call(Fn::Less, {linear(x), x}), linear(weight({3, 8})) + x,
                                     of(Fn::Relu, linear(input({3, 8}, DType::F64)))}));
}

TEST_F(Epilogues, RandomGraphsKeepTheirResults) {
  std::mt19937 random(7);
  for (int round = 0; round < 100; ++round) {
    Values nodes{input({4, 8}), input({4, 8})};
    const auto recent = [&] { return nodes[nodes.size() - 1 - random() % std::min<size_t>(nodes.size(), 3)]; };
    for (int step = 0; step < 16; ++step) {
      const Value a = recent(), b = recent();
      const Value choices[] = {a + b,
                               of(Fn::Tanh, a) * b,
                               a * of(Fn::Sigmoid, a),
                               linear(a) * real(0.5),
                               a + weight({8}),
                               a * weight({8}),
                               a - ops::reduce(Reduce::Max, b, {1}),
                               ops::normalize(a, {1}, 0.1F)};
      nodes.push_back(choices[random() % std::size(choices)]);
    }
    const Values outputs{nodes.back(), nodes[random() % nodes.size()]};
    EXPECT_LE(kernels(after(optimized, outputs)).size(), kernels(outputs).size()) << "round " << round;
  }
}

}  // namespace
}  // namespace kiln::passes
