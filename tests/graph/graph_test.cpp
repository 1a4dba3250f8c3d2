#include "graph/graph.h"

#include "ops/ops.h"
#include "support/fails_with.h"

namespace kiln {
namespace {

TEST(Graph, ALongChainIsWalkedAndFreedWithoutRecursion) {
  Value value = ops::input(0, DType::F32, {2});
  for (int i = 0; i < 200000; ++i) value = ops::call(Fn::Neg, {value});
  EXPECT_EQ(topological_order({value}).size(), 200001U);
}

TEST(Graph, RewriteRebuildsUsersAndKeepsLabels) {
  const Value x = ops::input(0, DType::F32, {2});
  const Value negated = ops::call(Fn::Neg, {x});
  negated->label = "first";
  Graph graph{{{"x", x}}, {{"y", negated * negated}}};
  graph = rewrite(graph, [&](const Value& value, const UseCounts& uses) -> std::optional<Value> {
    if (value != negated) return std::nullopt;
    EXPECT_EQ(uses.at(value), 2);
    return ops::call(Fn::Abs, {x});
  });
  const Value& product = graph.outputs[0].value;
  EXPECT_EQ(product.input(0), product.input(1));
  EXPECT_EQ(product.input(0).as<Map>()->single_function(), Fn::Abs);
  EXPECT_EQ(product.input(0)->label, "first");
}

TEST(Guards, WhatCannotBeProvedIsCheckedForEachShape) {
  const Dim height = Dim::symbol(0, "height");
  Guards guards;
  guards.equal(height, height, "the same");
  guards.at_least(height, 1, "a size");
  EXPECT_TRUE(guards.list.empty());
  EXPECT_THAT([&] { guards.equal(height, height + 1, "the rows"); },
              fails_with(ErrorCode::InvalidModel, "the rows"));

  EXPECT_EQ(guards.equal(floor_div(height, 2) * 2, height, "the rows"), height);
  guards.list.at(0).node = "skip";
  check_guards(guards.list, {500});
  EXPECT_THAT([&] { check_guards(guards.list, {125}); },
              fails_with(ErrorCode::InvalidArgument, "at skip, the rows must be equal, but are 124 and 125"));
}

TEST(Graph, AGuardThatOverflowsNamesItsNode) {
  const Dim n = Dim::symbol(0, "n");
  const std::vector<Guard> guards{{n * n * n, Guard::AtLeast, 2, "the volume", "cube"}};
  EXPECT_THAT([&] { check_guards(guards, {Dim::kLargestSymbol}); },
              fails_with(ErrorCode::InvalidArgument, "at cube, a size does not fit in 64 bits"));
}

}  // namespace
}  // namespace kiln
