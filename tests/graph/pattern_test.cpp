#include "graph/pattern.h"

#include <gtest/gtest.h>

#include "passes/patterns.h"

namespace kiln::passes {
namespace {

class PatternTest : public testing::Test {
 protected:
  static Graph graph_of(const Values& outputs) {
    Graph graph;
    for (const Value& output : outputs) graph.outputs.push_back({"", output});
    return graph;
  }

  /// What `part` stands for in the first match on outputs[0], or null.
  static Value find(const Pattern& pattern, const Pattern& part, const Values& outputs) {
    Value found;
    Match::find(pattern, outputs[0], count_uses(graph_of(outputs)), [&](const Match& m) {
      found = m[part];
      return true;
    });
    return found;
  }

  static Value real(double value, DType dtype = DType::F32) { return ops::scalar(value, dtype); }

  const Value a = ops::input(0, DType::F32, {4});
  const Value b = ops::input(1, DType::F32, {4});
  const Pattern x = any();
  const Pattern y = any();
};

TEST_F(PatternTest, ARepeatedPatternIsOneNode) {
  EXPECT_EQ(find(x * sigmoid(x), x, {a * ops::call(Fn::Sigmoid, {a})}), a);
  EXPECT_FALSE(find(x * sigmoid(x), x, {a * ops::call(Fn::Sigmoid, {b})}));
}

TEST_F(PatternTest, OnlyAddAndMulCommute) {
  EXPECT_EQ(find(x + number(2), x, {real(2) + a}), a);
  EXPECT_EQ(find(x * number(2), x, {real(2) * a}), a);
  EXPECT_FALSE(find(x - number(2), x, {real(2) - a}));
  EXPECT_FALSE(find(x / number(2), x, {real(2) / a}));
}

TEST_F(PatternTest, ALateFailureUndoesAnEarlyChoice) {
  EXPECT_EQ(find((x + y) / x, y, {(a + b) / b}), a);
  EXPECT_EQ(find((x + y) / x, y, {(a + b) / a}), b);
}

TEST_F(PatternTest, AnAlternativeNotTakenBindsNothing) {
  const Pattern either = (x - number(1)) | (y - number(2));
  EXPECT_EQ(find(either, y, {a - real(2)}), a);
  EXPECT_FALSE(find(either, x, {a - real(2)}));
}

TEST_F(PatternTest, NumbersAreExactOrWithinTheirTypesRounding) {
  const auto matches = [](const Pattern& pattern, const Value& value) {
    return !!find(pattern, pattern, {value});
  };
  EXPECT_TRUE(matches(about(1.41421356), real(1.4142)));
  EXPECT_FALSE(matches(about(1.41421356), real(1.414)));
  EXPECT_TRUE(matches(about(1.41421356), real(1.414, DType::F16)));
  EXPECT_FALSE(matches(number(1), real(1.000001)));
  EXPECT_FALSE(matches(number(), ops::constant(Tensor::from_reals(DType::F32, {2}, {1, 1}))));
  EXPECT_FALSE(matches(number(), ops::input(0, DType::F32, {})));
}

TEST_F(PatternTest, AGraphOutputCountsAsAUse) {
  const Value sum = a + b;
  EXPECT_EQ(find(single_use(x + y) / x, x, {sum / a}), a);
  EXPECT_FALSE(find(single_use(x + y) / x, x, {sum / a, sum}));
  EXPECT_EQ(find(used(2, x + y) / x, x, {sum / a, sum}), a);
}

TEST_F(PatternTest, ARuleThatDeclinesIsOfferedTheOtherOrder) {
  const Rule rule{x + y, [&](const Match& m) { return m[x] == b ? std::optional(m[x] - m[y]) : std::nullopt; }};
  EXPECT_EQ(apply_rules(graph_of({a + b}), {rule}).outputs[0].value->inputs, (Values{b, a}));
}

TEST_F(PatternTest, RulesKeepShapesAndConstants) {
  const Rule rule{x * number(1), [&](const Match& m) { return m[x]; }};
  const Value widened = a * ops::reshape(real(1), {1, 1});
  const Value folded = real(3) * real(1);
  EXPECT_EQ(apply_rules(graph_of({a * real(1), widened, folded}), {rule}).output_values(),
            (Values{a, widened, folded}));
}

}  // namespace
}  // namespace kiln::passes
