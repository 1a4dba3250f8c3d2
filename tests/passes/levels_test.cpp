#include "passes/pass_test.h"
#include "support/quantised.h"

namespace kiln::passes {
namespace {

class Levels : public PassTest {
 protected:
  Value layer(const Value& x, int64_t size = 1) {
    const Value weights = weight({16, x.dim(1).constant(), size, size}, DType::F32, -0.2, 0.2);
    return ops::conv(x, fake_quantised_weights(weights, 0), Window(2, {size, 1, 1, size / 2, size / 2})) +
           weight({16, 1, 1});
  }
  Value image() { return fake_quantised(input({1, 16, 6, 5}), 0.0079); }
  static Value rectified(const Value& x) { return fake_quantised(of(Fn::Relu, x), 0.011, DType::U8); }

  /// Each kernel, and the type that it stores. A level may differ where rounding meets a near tie.
  Names stored(const Values& outputs, Precision precision = Precision::Fp32) {
    Names names;
    const auto pass = [&](const Graph& graph) { return optimize(graph, precision); };
    for (const Value& node : kernels(after(pass, outputs, precision == Precision::Fp32 ? 1e-3 : 1e-2)))
      names.push_back(fmt::format("{} {}", node->op->name(), node.dtype()));
    return names;
  }
};

TEST_F(Levels, AResidualBlockHasNoKernelButItsProducts) {
  const Value x = rectified(layer(image()));
  const Value shortcut = fake_quantised(layer(x), 0.02);
  const Value block = rectified(layer(rectified(layer(x, 3))) + shortcut);
  EXPECT_THAT(stored({layer(rectified(layer(block) + block))}),
              testing::UnorderedElementsAre("map qint8", "conv quint8", "conv quint8", "conv qint8",
                                            "conv quint8", "conv quint8", "conv float32"));
}

TEST_F(Levels, ScalesBatchNormAndReluBecomeOneMultiplyAdd) {
  const Value normalised = layer(image()) * weight({16, 1, 1}) + weight({16, 1, 1});
  EXPECT_EQ(spelled(after(optimized, {layer(rectified(normalised))}, 1e-3)).at(1),
            "conv: quint8((x0 * x1) + x2)");
}

TEST_F(Levels, PoolingAndConcatenationWorkOnLevels) {
  const Value x = rectified(layer(image()));
  const Value pooled = ops::pool(Pool::Max, x, Window(2, {3, 1, 1, 1, 1}));
  const Value joined = fake_quantised(ops::concat({x, pooled}, 1), 0.011, DType::U8);
  EXPECT_EQ(stored({layer(joined)}),
            (Names{"map qint8", "conv quint8", "max_pool quint8", "concat quint8", "conv float32"}));
}

TEST_F(Levels, RoundingAfterAConcatenationMovesIntoItsParts) {
  const Value x = image();
  const Value joined = ops::concat({layer(x), ops::pool(Pool::Max, layer(x), Window(2, {3, 1, 1, 1, 1}))}, 1);
  EXPECT_EQ(stored({layer(fake_quantised(joined, 0.02))}),
            (Names{"map qint8", "conv qint8", "conv qint8", "max_pool qint8", "concat qint8", "conv float32"}));
}

TEST_F(Levels, OnlyAZeroPointInsideTheRangeNeedsPadding) {
  const auto with = [&](DType bytes, int zero) {
    return stored({layer(fake_quantised(input({1, 16, 6, 5}), 0.0079, bytes, zero), 3)});
  };
  EXPECT_EQ(with(DType::I8, -128), (Names{"map quint8", "conv float32"}));
  EXPECT_EQ(with(DType::U8, 128), (Names{"map qint8", "conv float32"}));
  EXPECT_EQ(with(DType::U8, 101), (Names{"map quint8", "pad quint8", "conv float32"}));
}

TEST_F(Levels, AScaleOfOneIsAScale) {
  const Value pixels = fake_quantised(input({1, 16, 6, 5}, DType::F32, 0, 255), 1, DType::U8);
  EXPECT_EQ(stored({layer(pixels, 3)}), (Names{"map quint8", "conv float32"}));
}

TEST_F(Levels, BytesFromOutsideAreMultipliedToo) {
  const Value bytes = ops::cast(input({1, 16, 6, 5}, DType::U8, 0, 256), DType::F32);
  EXPECT_EQ(stored({layer((bytes - real(128)) * real(0.01), 3)}), (Names{"map qint8", "conv float32"}));
}

TEST_F(Levels, WhatIsNotQuantisedBetweenProductsIsHalved) {
  const Value summed = ops::softmax(layer(image()), 1) + layer(image());
  EXPECT_THAT(stored({layer(fake_quantised(ops::normalize(summed, {1}, 1e-5F), 0.03))}, Precision::Fp16),
              testing::IsSupersetOf({"conv float16", "normalize qint8"}));
}

TEST_F(Levels, WithNoProductOfLevelsNothingChanges) {
  const Value by_input_channel = fake_quantised_weights(weight({8, 16, 1, 1}), 1);
  EXPECT_TRUE(keeps(make_integer_products,
                    {of(Fn::Exp, image()), conv(image()), ops::conv(image(), by_input_channel, Window(2))}));
}

TEST(LevelStorage, RoundsToEvenAndSaturates) {
  const std::vector<double> values{-300, -128.5, -0.5, 0.5, 1.5, 2.5, 126.51, 255.5, INFINITY, NAN};
  EXPECT_THAT(Tensor::from_reals(DType::Q8, {10}, values).to_reals(),
              testing::ElementsAre(-128, -128, 0, 0, 2, 2, 127, 127, 127, 0));
  EXPECT_THAT(Tensor::from_reals(DType::UQ8, {10}, values).to_reals(),
              testing::ElementsAre(0, 0, 0, 0, 2, 2, 127, 255, 255, 0));
}

}  // namespace
}  // namespace kiln::passes
