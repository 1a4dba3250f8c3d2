#include <gtest/gtest.h>

#include <random>

#include "passes/arena_limit.h"
#include "passes/memory_plan.h"
#include "passes/schedule.h"
#include "support/layers.h"

namespace kiln {
namespace {

constexpr size_t kColumn = 1024 * sizeof(float);

// Layers of several widths, parts that are made from their fellow parts, and scatters in a chain.
Graph tangled_graph(std::mt19937& engine) {
  Values pool{ops::input(0, DType::F32, {16, 4})};
  const auto any = [&] {
    const size_t reach = engine() % 2 == 0 ? pool.size() : std::min<size_t>(pool.size(), 2);
    return pool[pool.size() - 1 - engine() % reach];
  };
  const auto resized = [&](const Value& x) { return dense_layer(x, 4 << engine() % 4); };
  const auto updated = [&](const Value& x) { return added_to_first(x, dense_layer(resized(any()), 4), 1); };
  for (int i = 0; i < 9; ++i) {
    const Value x = any(), other = any(), narrow = dense_layer(x, 4), wide = dense_layer(narrow, 8);
    switch (engine() % 6) {
      case 0: pool.push_back(ops::concat({x, other}, 1)); break;
      case 1: pool.push_back(ops::concat({narrow, wide, dense_layer(wide, 4), other}, 1)); break;
      case 2: pool.push_back(updated(updated(wide))); break;
      case 3: pool.push_back(ops::call(Fn::Sin, {x}) - dense_layer(other, x.dim(1).constant())); break;
      default: pool.push_back(resized(x));
    }
  }
  return {{{"x", pool[0]}}, {{"a", dense_layer(pool.back(), 4)}, {"b", dense_layer(any(), 4)}, {"c", any()}}};
}

TEST(StepOrder, EveryTighterOrderKeepsTheResults) {
  std::mt19937 engine(8);
  int changed = 0;
  for (int trial = 0; trial < 300; ++trial) {
    SCOPED_TRACE(trial);
    const Graph graph = tangled_graph(engine);
    const Program first = schedule_with(graph, {}, {});
    const auto ports = static_cast<Ports>(trial % 3);
    const Gauge gauge({}, {ports});
    for (size_t most = gauge.arena(first); most > 0; most -= MemoryPlan::kAlignment) {
      const std::optional<Program> program = with_tighter_order(first, gauge, most);
      if (!program) break;
      ASSERT_LE(bytes_alive(*program, {}, ports), most);
      if (std::ranges::equal(program->steps, first.steps, {}, &Step::op, &Step::op)) continue;
      ++changed;
      ASSERT_TRUE(computes(*program, graph, {}, random_tensor(DType::F32, {16, 4}, trial)));
    }
  }
  EXPECT_GT(changed, 300);
}

// Each branch gives 64 columns to one concatenation. On the way, the second is as wide as three quarters of
// that.
Value joined_branches(const Value& x, int64_t count) {
  Values parts;
  for (int64_t i = 0; i < count; ++i)
    parts.push_back(dense_layer(dense_layer(dense_layer(x, i == 1 ? 48 * count : 8), 4), 64));
  return dense_layer(ops::concat(parts, 1), 4);
}

Graph branching(int64_t branches, int repeats = 1) {
  const Value x = ops::input(0, DType::F32, {1024, 4});
  Value y = x;
  for (int i = 0; i < repeats; ++i) y = joined_branches(y, branches);
  return {{{"x", x}}, {{"y", y}}};
}

TEST(StepOrder, APartThatWouldWaitIsMadeLater) {
  for (const auto& [branches, repeats] : {std::pair{4, 1}, {40, 1}, {8, 100}}) {
    const Graph graph = branching(branches, repeats);
    const Program direct = schedule_with(graph, {}, {}), program = schedule(graph, {});
    EXPECT_GT(plan_memory(direct, {}, Ports::InArena).bytes, (64 + 48) * kColumn * branches);
    EXPECT_LE(plan_memory(program, {}, Ports::InArena).bytes, (64 + 6) * kColumn * branches);
    EXPECT_EQ(program.steps.size(), direct.steps.size());
  }
}

TEST(StepOrder, TheSearchGivesUp) {
  // The concatenation alone is over the bound, and 80 steps can come before it in any number of orders.
  EXPECT_FALSE(with_tighter_order(schedule_with(branching(40), {}, {}), {{}, {}}, kColumn * 40 * 63));
}

TEST(StepOrder, NoStepCrossesACut) {
  const Program direct = schedule_with(branching(4), {}, {});
  const auto fits_with_cut_at = [&](size_t step) {
    const Gauge gauge({}, {.cuts = [=](const Program&) { return std::vector{step}; }});
    return with_tighter_order(direct, gauge, 300 * kColumn).has_value();
  };
  // The third step begins the concatenation, which has to wait for the wide branch.
  EXPECT_TRUE(fits_with_cut_at(2));
  EXPECT_FALSE(fits_with_cut_at(3));
}

TEST(StepOrder, SuitsEveryShape) {
  const Value x = ops::input(0, DType::F32, {Dim::symbol(0, "m"), 4});
  const Value z = ops::input(1, DType::F32, {Dim::symbol(1, "n"), 4});
  const Graph graph{
      {{"x", x}, {"z", z}}, {{"a", joined_branches(x, 4)}, {"b", joined_branches(z, 4)}}, {{"m"}, {"n"}}};
  const Bindings one{1000, 8}, other{8, 1024};
  const Program program = schedule(graph, one, {.shapes = {other}});
  for (const Bindings& shape : {one, other})
    EXPECT_LE(plan_memory(program, shape, Ports::InArena).bytes, 280 * kColumn);
}

}  // namespace
}  // namespace kiln
