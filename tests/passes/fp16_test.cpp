#include "ops/bit_cast.h"
#include "passes/pass_test.h"

namespace kiln::passes {
namespace {

class Fp16 : public PassTest {
 protected:
  /// Checks what every back end relies on, besides the results.
  Values halved(const Values& outputs) {
    const Values result =
        after([](const Graph& graph) { return optimize(graph, Precision::Fp16); }, outputs, 5e-3);
    for (const Value& node : topological_order(result)) {
      if (!is_view(node) && !node.as<Concat>()) continue;
      for (const Value& part : node->inputs) EXPECT_EQ(part.dtype(), node.dtype()) << node->op->name();
    }
    return result;
  }

  /// Each kernel with the bits of its operands and result, as "conv 32,16 > 16".
  Names storage(const Values& outputs) {
    Names names;
    for (const Value& node : kernels(halved(outputs))) {
      std::vector<size_t> bits;
      for (const Value& operand : node->inputs) bits.push_back(8 * size_of(operand.dtype()));
      names.push_back(
          fmt::format("{} {} > {}", node->op->name(), fmt::join(bits, ","), 8 * size_of(node.dtype())));
    }
    return names;
  }
};

TEST_F(Fp16, HalvesWhatLiesBetweenProducts) {
  const Value stem = biased_conv(input({1, 3, 4, 4}));
  const Value pooled = ops::pool(Pool::Max, stem, {{2}, {2}});
  EXPECT_EQ(storage({ops::softmax(biased_conv(pooled) + pooled, 1)}),
            (Names{"conv 32,16,32 > 16", "max_pool 16 > 16", "conv 16,16,32,16 > 32", "softmax 32 > 32"}));
}

TEST_F(Fp16, CastsAWideInputOnce) {
  const Value x = input({1, 8, 2, 2});
  EXPECT_EQ(storage({conv(x), conv(x)}), (Names{"map 32 > 16", "conv 16,16 > 32", "conv 16,16 > 32"}));
}

TEST_F(Fp16, StoresAnOperandAsHalfRatherThanCastIt) {
  const Value x = ops::transpose(of(Fn::Tanh, input({8, 8})), {1, 0});
  EXPECT_EQ(storage({linear(x)}), (Names{"map 32 > 16", "matmul 16,16 > 32"}));
}

TEST_F(Fp16, AnOutputThatFeedsAProductStaysWhole) {
  const Value shown = conv(input({1, 3, 2, 2}));
  EXPECT_EQ(storage({ops::reshape(shown, {32}), conv(shown)}),
            (Names{"conv 32,16 > 32", "map 32 > 16", "conv 16,16 > 32"}));
}

TEST_F(Fp16, AConcatsPartsHaveItsType) {
  const Value x = input({1, 3, 2, 2}), part = conv(x);
  EXPECT_EQ(storage({conv(ops::concat({part, x, weight({1, 2, 2, 2})}, 1))}),
            (Names{"conv 32,16 > 16", "map 32 > 16", "concat 16,16,16 > 16", "conv 16,16 > 32"}));
  EXPECT_EQ(
      storage({ops::softmax(ops::concat({part, conv(part)}, 1), 1)}),
      (Names{"conv 32,16 > 16", "map 16 > 32", "conv 16,16 > 32", "concat 32,32 > 32", "softmax 32 > 32"}));
}

TEST_F(Fp16, BoxDecodingStaysWhole) {
  const Value bins = ops::softmax(conv(input({1, 3, 2, 2}), 16), 1);
  EXPECT_EQ(storage({conv(ops::transpose(bins, {0, 1, 3, 2}), 1)}),
            (Names{"conv 32,16 > 32", "softmax 32 > 32", "conv 32,32 > 32"}));
}

TEST_F(Fp16, AMaskAndAnEmbeddingTableStayWhole) {
  const Value x = ops::take(weight({10, 8}), input({5}, DType::I64, 0, 10), 0);
  const Value mask = of(Fn::Relu, input({5})) * real(-1e9);
  EXPECT_EQ(storage({ops::attention(x, x, x, mask, 1)}),
            (Names{"gather 32,64 > 16", "map 32 > 32", "attention 16,16,16,32 > 32"}));
}

TEST_F(Fp16, StatisticsBeyondItsRangeStayWhole) {
  const Value x = linear(input({4, 8}, DType::F32, 200, 400));
  for (const Reduce::Kind kind : {Reduce::Sum, Reduce::Mean}) {
    const Value power = ops::reduce(kind, x * x, {1});
    const Values nodes = kernels(halved({linear(x / (of(Fn::Sqrt, power) + real(1)))}));
    ASSERT_EQ(nodes.size(), 7U);
    EXPECT_EQ(nodes[1].dtype(), DType::F16);
    for (const int statistic : {2, 3, 4}) EXPECT_EQ(nodes[statistic].dtype(), DType::F32);
  }
}

TEST_F(Fp16, ScoresBeforeASoftmaxStayWhole) {
  const Value p = ops::softmax(linear(input({4, Attention::kLargestHead + 1})) + real(-1e9), 1);
  EXPECT_EQ(storage({linear(p)}),
            (Names{"map 32 > 16", "matmul 16,16 > 32", "softmax 32 > 16", "matmul 16,16 > 32"}));
}

TEST_F(Fp16, BitsAreCastAtTheirDeclaredWidth) {
  const Value bits = ops::bit_cast(linear(input({4, 8})), DType::I32);
  EXPECT_EQ(storage({linear(ops::bit_cast(bits, DType::F32))}),
            (Names{"map 32 > 16", "matmul 16,16 > 32", "bit_cast 32 > 32", "bit_cast 32 > 32", "map 32 > 16",
                   "matmul 16,16 > 32"}));
}

TEST_F(Fp16, LeavesOtherModelsAlone) {
  EXPECT_TRUE(keeps([](const Graph& graph) { return store_as_fp16(graph); },
                    {conv(biased_conv(input({1, 3, 2, 2}, DType::F16))), linear(input({2, 8}, DType::F64)),
                     ops::softmax(input({4}) * real(2), 0), linear(weight({2, 8}))}));
}

}  // namespace
}  // namespace kiln::passes
