#include "passes/pass_test.h"
#include "passes/program.h"

namespace kiln::passes {
namespace {

class Views : public PassTest {
 protected:
  /// The steps that run `output`, which depends on `x` alone.
  Names steps(const Value& x, const Value& output) {
    Names names;
    for (const Step& step : schedule({{{"x", x}}, {{"y", after(optimized, {output})[0]}}}, {2}).steps)
      names.push_back(step.op->name());
    return names;
  }
};

TEST_F(Views, AttentionWithTheSequenceFirstNeedsNoCopy) {
  const Dim batch = symbol(3);
  const Value x = input({batch, 5, 8});
  const Value projected = linear(ops::transpose(x, {1, 0, 2}), 24);
  const auto heads = [&](int64_t part) {
    const Value joined = ops::reshape(ops::slice(projected, 2, part * 8, 8), {5, batch * 2, 4});
    return ops::reshape(ops::transpose(joined, {1, 0, 2}), {batch, 2, 5, 4});
  };
  const Value mixed = ops::transpose(ops::attention(heads(0), heads(1), heads(2), {}, 1), {2, 0, 1, 3});
  const Value rows = linear(ops::reshape(mixed, {batch * 5, 8})) + weight({8});
  EXPECT_EQ(steps(x, x + ops::transpose(ops::reshape(rows, {5, batch, 8}), {1, 0, 2})),
            (Names{"matmul", "attention", "matmul"}));
}

TEST_F(Views, ASplitMayAddAxesOfOneElement) {
  const Value turned = ops::transpose(ops::reshape(input({2, 3, 4}), {6, 1, 4}), {2, 1, 0});
  EXPECT_TRUE(after(untangle_views, {ops::reshape(turned, {1, 2, 2, 1, 3, 2, 1})})[0].as<Transpose>());
  EXPECT_TRUE(keeps(untangle_views, {ops::reshape(turned, {8, 3})}));
}

TEST_F(Views, AResidualJoinsItsLayerThroughATranspose) {
  const Value x = input({2, 8, 3, 5});
  const Value mixed = ops::transpose(linear(ops::transpose(x, {0, 2, 3, 1})), {0, 3, 1, 2});
  EXPECT_EQ(spelled(after(optimized, {x + mixed * weight({8, 1, 1})})).size(), 1U);
}

TEST_F(Views, ADetectorsScoresNeverJoinItsBoxes) {
  const Dim batch = symbol(2);
  Values scales;
  for (const int64_t side : {4, 2}) {
    const Value x = input({batch, 8, side, side});
    scales.push_back(ops::reshape(ops::concat({conv(x, 4), conv(x, 3)}, 1), {batch, 7, side * side}));
  }
  const Value all = ops::concat(scales, 2);
  const Value scores = of(Fn::Sigmoid, ops::slice(all, 1, 4, 3));
  EXPECT_EQ(spelled(after(optimized, {ops::slice(all, 1, 0, 4), scores})),
            (Names{"conv", "conv", "concat", "conv: sigmoid(x0)", "conv: sigmoid(x0)", "concat"}));
  EXPECT_TRUE(keeps(untangle_views, {ops::slice(all, 1, 0, 5), ops::slice(all, 1, 5, 2)}));
}

}  // namespace
}  // namespace kiln::passes
