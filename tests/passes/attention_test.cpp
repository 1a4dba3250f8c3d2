#include <limits>

#include "passes/pass_test.h"

namespace kiln::passes {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

class AttentionPass : public PassTest {
 protected:
  static Value scores(const Value& a, const Value& b) { return ops::matmul(a, ops::transpose_matrices(b)); }
  Value mix(const Value& s) const { return ops::matmul(ops::softmax(s, 3), v); }

  Value fused(const Value& y, double tolerance = 1e-5) {
    const Value result = after(recognize_attention, {y}, tolerance)[0];
    if (!result.as<Attention>()) throw std::logic_error("attention was not recognised");
    return result;
  }

  /// Lets the first query see no key, and the others the keys before them.
  static Value visible() { return ops::call(Fn::Less, {ops::iota(5), ops::reshape(ops::iota(5), {5, 1})}); }

  const Dim batch = symbol(2);
  const Value q = input({batch, 3, 5, 8}), k = input({batch, 3, 5, 8}), v = input({batch, 3, 5, 4});
  const Value mask = input({batch, 1, 1, 5});
};

TEST_F(AttentionPass, TakesTheScaleFromWhereverItIs) {
  const Value quarter = real(0.25), half = real(0.5);
  for (const Value& s :
       {scores(q, k) / real(4), quarter * scores(q, k), scores(q * quarter, k), scores(q * half, k / real(2)),
        ops::matmul(q * half, ops::transpose_matrices(k) * half)}) {
    const Value result = fused(mix(s));
    EXPECT_EQ(result.as<Attention>()->scale, 0.25F);
    EXPECT_EQ(spelled({result}), Names{"attention"});
  }
}

TEST_F(AttentionPass, TakesValuesThatComeFirst) {
  const Value weights = ops::softmax(scores(q, k) * real(0.25), 3);
  const Value features = input({batch, 1, 4, 5});
  EXPECT_EQ(spelled(after(recognize_attention, {scores(features, weights)})), Names{"attention"});
  EXPECT_TRUE(keeps(recognize_attention, {ops::matmul(features, weights)}));
}

TEST_F(AttentionPass, TakesAdditiveMasks) {
  EXPECT_EQ(fused(mix(mask + scores(q, k) * real(0.5))).input(3), mask);
  EXPECT_EQ(fused(mix((scores(q, k) + weight({3, 5, 5}) + mask) * real(0.5)))->inputs.size(), 4U);
}

TEST_F(AttentionPass, AFilledRowStaysUniform) {
  const Value loud = scores(q, k) * real(100);
  EXPECT_EQ(fused(mix(ops::call(Fn::Where, {visible(), loud, real(-1e9)})))->inputs.size(), 4U);
  EXPECT_EQ(fused(mix(ops::call(Fn::Where, {visible(), real(-3.4e38), loud + mask})))->inputs.size(), 4U);
}

TEST_F(AttentionPass, ZeroesTheRowsThatPyTorchZeroes) {
  const Value p = ops::softmax(ops::call(Fn::Where, {visible(), scores(q, k), real(-kInfinity)}), 3);
  const Value y = ops::matmul(ops::call(Fn::Where, {of(Fn::IsNan, p), real(0), p}), v);
  EXPECT_TRUE(fused(y).as<Attention>()->zero_masked_rows);
  EXPECT_FALSE(fused(mix(scores(q, k))).as<Attention>()->zero_masked_rows);
}

TEST_F(AttentionPass, ExpandsSharedKeys) {
  EXPECT_EQ(fused(mix(scores(q, input({5, 8})))).input(1).shape(), k.shape());
}

TEST_F(AttentionPass, LooksThroughTheCastsAroundAHalfSoftmax) {
  const Value h = input({2, 5, 8}, DType::F16);
  const Value p = ops::cast(ops::softmax(ops::cast(scores(h, h), DType::F32), 2), DType::F16);
  EXPECT_EQ(spelled({fused(ops::matmul(p, h), 2e-3)}), Names{"attention"});
}

TEST_F(AttentionPass, LeavesNearMisses) {
  const Value shown = ops::softmax(scores(q, k), 3), raw = scores(q, k);
  const Value wide = input({batch, 3, 5, Attention::kLargestHead + 1}),
              varying = input({batch, 3, 5, symbol(4)});
  const Value exact = input({1, 1, 5, 4}, DType::F64);
  EXPECT_TRUE(keeps(recognize_attention,
                    {ops::matmul(shown, v), shown, mix(raw), raw, ops::matmul(ops::softmax(scores(q, k), 2), v),
                     ops::matmul(ops::softmax(scores(q, k), 3, true), v), mix(scores(q, k) * mask),
                     mix(ops::call(Fn::Where, {visible(), scores(q, k), real(-1)})), mix(scores(wide, wide)),
                     mix(scores(varying, varying)), mix(scores(q, input({1, 8})) + mask),
                     ops::matmul(ops::softmax(scores(exact, exact), 3), exact)}));
}

}  // namespace
}  // namespace kiln::passes
