#include "passes/schedule.h"

#include <gmock/gmock.h>

#include <random>

#include "ops/ops.h"
#include "passes/arena_limit.h"
#include "passes/memory_plan.h"
#include "passes/pipeline.h"
#include "passes/strides.h"
#include "support/data.h"
#include "support/kernel_cases.h"
#include "support/layers.h"

namespace kiln {
namespace {

std::vector<std::string> scheduled_steps(const std::string& name) {
  const KernelCase source = make_kernel_case(name);
  std::vector<std::string> names;
  for (const Step& step : schedule(optimize(source.graph, Precision::Fp32), source.bindings).steps)
    names.push_back(step.op->name());
  return names;
}

TEST(Schedule, SplitsAndConcatenationsCostNoKernel) {
  EXPECT_THAT(scheduled_steps("conv_split_and_concat"), testing::ElementsAre("conv", "conv", "conv"));
  EXPECT_THAT(scheduled_steps("conv_upsample_into_concat"), testing::SizeIs(5));
}

TEST(Schedule, HeadsAreSplitAndJoinedByStrides) {
  EXPECT_THAT(scheduled_steps("attention_masked"), testing::ElementsAre("map", "attention", "matmul"));
}

TEST(Schedule, AWideRowMajorImageIsCopiedToChannelsLast) {
  const KernelCase source = make_kernel_case("conv_odd_channels");
  const Program program = schedule(optimize(source.graph, Precision::Fp32), source.bindings);
  ASSERT_EQ(program.steps.size(), 2U);
  EXPECT_EQ(program.steps[1].inputs[0].strides[1], 1);
  EXPECT_THAT(scheduled_steps("conv_stem"), testing::ElementsAre("conv"));
}

TEST(Schedule, AReshapeCopiesEvenIfASizeIsTypicallyZero) {
  const Dim rest = max(Dim::symbol(0, "n") - 5, 0);
  const Value x = ops::input(0, DType::F32, {2, 3, 4, rest});
  const Value joined = ops::reshape(ops::transpose(x, {1, 0, 2, 3}), {2, 12, rest, 1});
  const Value halves = ops::reshape(ops::transpose(joined, {1, 0, 2, 3}), {8, rest, 3});
  const Graph graph{{{"x", x}}, {{"y", ops::call(Fn::Exp, {halves})}}};
  const Program program = schedule(graph, {1});
  ASSERT_EQ(program.steps.size(), 3U);
  EXPECT_EQ(to_text(program.steps[2].inputs[0].strides), to_text(row_major_strides(halves.shape())));
}

TEST(Schedule, AScatterCopiesOnlyDataThatOthersRead) {
  const Value x = ops::input(0, DType::F32, {4, 6});
  const Value sine = ops::call(Fn::Sin, {x});
  const Value twice = added_to_first(added_to_first(sine, x, 0), x, 1);
  EXPECT_THAT(schedule({{{"x", x}}, {{"y", twice}}}, {}).steps, testing::SizeIs(3));
  EXPECT_THAT(schedule({{{"x", x}}, {{"y", twice}, {"sine", sine}}}, {}).steps, testing::SizeIs(4));
}

// Views, concatenations, scatters and arithmetic on one input whose first size is dynamic.
Graph random_graph(std::mt19937& engine) {
  const auto pick = [&](size_t count) { return static_cast<int>(engine() % count); };
  Values pool{ops::input(0, DType::F32, {Dim::symbol(0, "n"), 4, 6})};
  for (int i = 0; i < 14; ++i) {
    const Value x = pool[pool.size() - 1 - pick(std::min<size_t>(pool.size(), 3))];
    const int axis = pick(3);
    std::vector<int> order{0, 1, 2};
    std::swap(order[axis], order[pick(3)]);
    Shape shape = x.shape();
    Values same_shape;
    std::ranges::copy_if(pool, std::back_inserter(same_shape),
                         [&](const Value& v) { return v.shape() == shape; });
    const Value other = same_shape[pick(same_shape.size())];
    switch (pick(8)) {
      case 0: pool.push_back(ops::transpose(x, order)); break;
      case 1: pool.push_back(ops::reshape(x, {shape[order[0]], shape[order[1]], shape[order[2]]})); break;
      case 2: pool.push_back(ops::slice(x, axis, shape[axis] - 1, ceil_div(shape[axis], 2), -2)); break;
      case 3: pool.push_back(ops::concat({x, other}, axis)); break;
      case 4: pool.push_back(ops::expand(ops::slice(x, axis, 0, 1), shape)); break;
      case 5: pool.push_back(ops::reshape(x, {shape[0] * shape[1], 1, shape[2]})); break;
      case 6: pool.push_back(added_to_first(x, other, axis)); break;
      default: pool.push_back(ops::call(Fn::Sin, {x}) - other);
    }
  }
  return {{{"x", pool[0]}},
          {{"a", pool.back()}, {"b", pool[pick(pool.size())]}, {"c", pool[pick(pool.size())]}},
          {{"n"}}};
}

void expect_live_buffers_apart(const Program& program, const Bindings& bindings, Ports ports) {
  const MemoryPlan plan = plan_memory(program, bindings, ports);
  EXPECT_LE(bytes_alive(program, bindings, ports), plan.bytes);
  std::vector<int> owner(plan.bytes, -1);
  std::vector<bool> claimed(program.buffers.size());
  const auto bytes_of = [&](const View& view) {
    const size_t size = program.buffers[view.buffer].elements.evaluate(bindings) * size_of(view.dtype);
    EXPECT_LE(plan.offsets[view.buffer] + size, plan.bytes);
    return std::span(owner).subspan(plan.offsets[view.buffer], size);
  };
  const auto write = [&](const View& view) {
    if (!claimed[view.buffer]) std::ranges::fill(bytes_of(view), view.buffer);
    claimed[view.buffer] = true;
  };
  const auto expect_intact = [&](const View& view) {
    if (program.buffers[view.buffer].kind == Buffer::Constant) return;
    EXPECT_EQ(std::ranges::count(bytes_of(view), view.buffer), std::ssize(bytes_of(view)));
  };
  std::ranges::for_each(program.inputs, write);
  for (const Step& step : program.steps) {
    write(step.output);
    std::ranges::for_each(step.inputs, expect_intact);
    expect_intact(step.output);
  }
  std::ranges::for_each(program.outputs, expect_intact);
  if (ports == Ports::InputsKept) std::ranges::for_each(program.inputs, expect_intact);
}

TEST(Schedule, RandomGraphsKeepTheirResultsAtAnyShape) {
  std::mt19937 engine(7);
  for (int trial = 0; trial < 400; ++trial) {
    SCOPED_TRACE(trial);
    const Graph graph = random_graph(engine);
    std::unordered_set<Value> apart;
    for (const Value& node : topological_order(graph.output_values())) {
      if (trial % 4 >= 2 && engine() % 2 == 0) apart.insert(node);
    }
    const Program program = schedule_with(graph, {1 + trial % 2}, apart);
    const Bindings bindings{1 + trial % 3};
    ASSERT_TRUE(computes(program, graph, bindings, random_tensor(DType::F32, {bindings[0], 4, 6}, trial)));
    for (const Ports ports : {Ports::InArena, Ports::InputsKept})
      expect_live_buffers_apart(program, bindings, ports);
  }
}

TEST(MemoryPlan, AChainNeedsOnlyTwoBuffers) {
  const Value x = ops::input(0, DType::F32, {1024});
  Value y = x;
  for (int i = 0; i < 11; ++i) y = ops::softmax(y, 0);
  const Program program = schedule({{{"x", x}}, {{"y", y}}}, {});
  EXPECT_EQ(plan_memory(program, {}, Ports::InArena).bytes, 2 * 4096U);
  EXPECT_EQ(plan_memory(program, {}, Ports::InputsKept).bytes, 3 * 4096U);
  const MemoryPlan plan = plan_memory(program, {}, Ports::Elsewhere);
  EXPECT_EQ(bytes_alive(program, {}, Ports::Elsewhere), 2 * 4096U);
  EXPECT_EQ(plan.bytes, 2 * 4096U);
  EXPECT_EQ(plan.bytes_without_reuse, 10 * 4096U);
}

// The outlines of `count` UNets in a row, whose widest tensors have `rows` rows of 1 KiB.
Graph skip_connections(const Dim& rows, int count = 1, int64_t classes = 4) {
  const Value x = ops::input(0, DType::F32, {rows, 4});
  Value y = x;
  for (int i = 0; i < count; ++i) {
    Values skips{dense_layer(y, 256)};
    for (int64_t width = 128; width >= 16; width /= 2) skips.push_back(dense_layer(skips.back(), width));
    y = skips.back();
    for (int64_t level = 3, width = 32; level >= 0; --level, width *= 2)
      y = dense_layer(ops::concat({skips[level], dense_layer(y, width)}, 1), width);
    y = dense_layer(y, 4);
  }
  return {{{"x", x}}, {{"y", dense_layer(y, classes)}}, {{"n"}}};
}

size_t copies(const Graph& graph, const Bindings& typical, const ArenaUse& use = {}) {
  return schedule(graph, typical, use).steps.size() - schedule_with(graph, typical, {}).steps.size();
}

TEST(MemoryPlan, AGapThatLargestFirstLeavesIsClosed) {
  // Largest first puts both ends at zero, and the two between them one above the other.
  Value y = ops::input(0, DType::F32, {64, 4});
  const Value x = y;
  for (const int64_t width : {64, 48, 48, 64, 4}) y = dense_layer(y, width);
  const Program program = schedule({{{"x", x}}, {{"y", y}}}, {});
  EXPECT_EQ(plan_memory(program, {}, Ports::Elsewhere).bytes, (64 + 48) * 256U);
}

TEST(MemoryPlan, EachPartOfAConcatenationCountsFromItsOwnWriting) {
  const Program program = schedule_with(skip_connections(1024), {}, {});
  EXPECT_EQ(bytes_alive(program, {}, Ports::InArena), 3 * 1024 * 1024U);
  EXPECT_GE(plan_memory(program, {}, Ports::InArena).bytes, (2048 + 1024 + 512 + 256) * 1024U);
}

TEST(MemoryPlan, APartThatOutlivesItsConcatenationCountsAlone) {
  const Value x = ops::input(0, DType::F32, {256});
  const Value kept = ops::softmax(x, 0);
  const Value total = ops::reduce(Reduce::Sum, ops::concat({kept, ops::softmax(kept, 0)}, 0), {0});
  const Value wide = ops::softmax(ops::softmax(ops::expand(total, {8, 256}), 1), 0);
  const Program program = schedule({{{"x", x}}, {{"y", wide * kept}}}, {});
  EXPECT_EQ(bytes_alive(program, {}, Ports::Elsewhere), (1 + 8 + 8) * 1024U);
}

TEST(MemoryPlan, AnInnerConcatenationKeepsOnlyItsOwnPartsAlive) {
  const Value x = ops::input(0, DType::F32, {64, 4});
  const Value first = dense_layer(x, 4);
  const Value inner = ops::concat({first, dense_layer(first, 4)}, 1);
  const Value narrow = dense_layer(ops::concat({inner, dense_layer(inner, 64)}, 1), 4);
  const Value late = dense_layer(dense_layer(dense_layer(narrow, 64), 64), 8);
  const Program program = schedule({{{"x", x}}, {{"y", late * inner}}}, {});
  EXPECT_EQ(bytes_alive(program, {}, Ports::Elsewhere), (8 + 64 + 64) * 256U);
}

TEST(Schedule, OnlyTheOutermostSkipConnectionsAreCopied) {
  for (const int count : {1, 2, 3, 21}) {
    const Graph graph = skip_connections(Dim::symbol(0, "n"), count);
    EXPECT_EQ(copies(graph, {16}), 0U);
    for (const int64_t rows : {1027, 1 << 16}) {
      EXPECT_EQ(copies(graph, {rows}), count);
      EXPECT_LE(plan_memory(schedule(graph, {rows}), {rows}, Ports::InArena).bytes, 3 * rows * 1024 * 6 / 5);
    }
  }
}

TEST(Schedule, ASmallPartThatIsReadLongAfterIsCopied) {
  const Value x = ops::input(0, DType::F32, {4096, 4});
  const Value wide = dense_layer(x, 64), small = dense_layer(wide, 4);
  const Value late =
      dense_layer(dense_layer(dense_layer(dense_layer(ops::concat({wide, small}, 1), 4), 64), 64), 4);
  const Graph graph{{{"x", x}}, {{"y", late * small}}};
  EXPECT_EQ(copies(graph, {}), 1U);
  EXPECT_EQ(plan_memory(schedule(graph, {}), {}, Ports::InArena).bytes, (4 + 64 + 64) * 4096 * sizeof(float));
}

TEST(Schedule, APartThatWaitsOnlyForCopiesCanBeCopiedToo) {
  const Value x = ops::input(0, DType::F32, {4096, 4});
  const Value early = dense_layer(x, 16), other = dense_layer(dense_layer(dense_layer(early, 64), 64), 4);
  const Value late = dense_layer(ops::concat({early, early, early, early}, 1), 4);
  const Graph graph{{{"x", x}}, {{"y", ops::softmax(other, 1)}, {"z", late}}};
  const Program direct = schedule_with(graph, {}, {});
  const Program copying = with_copies(graph, {}, {{}, {}}, 0).value_or(direct);
  EXPECT_EQ(copying.steps.size(), direct.steps.size() + 1);
  EXPECT_EQ(copies(graph, {}), 0U) << "another order does as much, with no kernel";
}

TEST(Schedule, CopiesSuitTheLargestShapeAndWhereThePortsLie) {
  EXPECT_EQ(copies(skip_connections(Dim::symbol(0, "n")), {1}, {.shapes = {{2}, {4096}, {3}}}), 1U);
  const Graph wide_output = skip_connections(4096, 1, 1024);
  EXPECT_EQ(copies(wide_output, {}, {Ports::InArena}), 0U);
  EXPECT_EQ(copies(wide_output, {}, {Ports::Elsewhere}), 1U);
}

TEST(Schedule, ATypicalShapeThatCannotRunIsLeftToTheBackEnd) {
  const Graph graph = skip_connections(Dim::symbol(0, "n"));
  EXPECT_EQ(schedule(graph, {int64_t{1} << 52}).steps.size(), schedule(graph, {1}).steps.size());
}

}  // namespace
}  // namespace kiln
