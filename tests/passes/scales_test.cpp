#include "passes/pass_test.h"

namespace kiln::passes {
namespace {

class Scales : public PassTest {
 protected:
  Value batch_norm(const Value& x) {
    const Extents size{x.dim(1).constant()};
    return ops::batch_norm(x, weight(size), weight(size), weight(size), positive_weight(size), 1e-3F);
  }
  static Graph folded(const Graph& graph) { return fold_scales(expand_batch_norms(graph)); }
};

TEST_F(Scales, BatchNormAloneIsAMultiplyAndAnAdd) {
  EXPECT_EQ(spelled(after(expand_batch_norms, {batch_norm(input({2, 3}))})), (Names{"x0 * x1", "x0 + x1"}));
}

TEST_F(Scales, NoBatchNormRemainsEvenInAConstant) {
  for (const Value& node : topological_order(after(optimized, {batch_norm(weight({2, 3, 2}))}))) {
    EXPECT_EQ(node.as<BatchNorm>(), nullptr);
  }
}

TEST_F(Scales, BatchNormMayHaveRunTimeParameters) {
  const Value p = input({3}, DType::F32, 0.5, 1);
  EXPECT_NE(after(optimized, {ops::batch_norm(input({2, 3, 4}), p, p, p, p, 1e-5F)})[0].as<Map>(), nullptr);
}

TEST_F(Scales, BiasAndBatchNormEndAsOneBias) {
  const Value x = input({symbol(2), 4, 5, 5});
  const Window window{{3}, {3}};
  for (const Value& layer :
       {ops::conv(x, weight({6, 4, 3, 3}), window), ops::conv(x, weight({6, 2, 3, 3}), window, 2),
        ops::conv_transpose(x, weight({4, 6, 3, 3}), window),
        ops::conv_transpose(x, weight({4, 3, 3, 3}), window, 2)}) {
    const Value y = batch_norm(batch_norm(layer + weight({6, 1, 1})));
    EXPECT_EQ(spelled(after(folded, {y})), (Names{layer->op->name(), "x0 + x1"}));
  }
}

TEST_F(Scales, FoldIntoAMatMulsColumns) {
  const Value y = (linear(input({2, 3, 4})) - weight({8})) / positive_weight({1, 8}) * real(3) - weight({8});
  EXPECT_EQ(spelled(after(fold_scales, {y})), (Names{"matmul", "x0 + x1"}));
}

TEST_F(Scales, StayOutOfSixteenBitWeights) {
  for (const DType dtype : {DType::F16, DType::BF16}) {
    const Value layer = ops::matmul(input({2, 4}, dtype, 1000, 9000), weight({4, 8}, dtype, 1e-3, 2e-3));
    EXPECT_TRUE(keeps(fold_scales, {layer * ops::scalar(1e-4, dtype)}));
  }
}

TEST_F(Scales, StayIfTheyAreNotAConstantForEachChannelOfAPrivateLayer) {
  const Value x = input({1, 8, 8, 8}), shared = conv(x);
  EXPECT_TRUE(keeps(fold_scales,
                    {conv(x) * weight({8}), conv(x) * input({8, 1, 1}), real(2) / conv(x),
                     conv(x, 1) * weight({8, 1, 1}), linear(x) * weight({8, 1}), ops::matmul(x, x) * real(2),
                     (real(1) - conv(x)) * real(2), shared * real(2), shared}));
}

}  // namespace
}  // namespace kiln::passes
