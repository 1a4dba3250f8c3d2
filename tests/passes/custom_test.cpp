#include "ops/custom.h"

#include <gtest/gtest.h>

#include "ops/evaluate.h"
#include "ops/ops.h"
#include "passes/arena_limit.h"
#include "passes/memory_plan.h"
#include "passes/pipeline.h"
#include "passes/strides.h"
#include "support/data.h"

namespace kiln {
namespace {

/// Gives its input twice.
Values twins(const Value& x) {
  const auto definition = std::make_shared<CustomOperator>();
  definition->shape_rule = [](CustomCall& call, Guards&) { call.outputs = {call.inputs[0], call.inputs[0]}; };
  definition->compute = [](const CustomCall&, std::span<const TensorView> tensors) {
    copy(tensors[0], tensors[1]);
    copy(tensors[0], tensors[2]);
  };
  Guards guards;
  return ops::custom({definition}, {x}, 2, guards);
}

TEST(CustomSteps, EveryOutputCountsAsAlive) {
  const Value x = ops::input(0, DType::F32, {16, 16});
  const Values both = twins(x);
  const Program program = schedule({{{"x", x}}, {{"y", both[0] + both[1]}}}, {});
  EXPECT_EQ(bytes_alive(program, {}, Ports::Elsewhere), 2 * 1024U);
}

TEST(CustomSteps, ComeBeforeTheReadersOfEveryOutput) {
  const Value x = ops::input(0, DType::F32, {16, 16});
  const Value kept = ops::softmax(x, 0);
  const Value total = ops::reduce(Reduce::Sum, twins(x)[1], {0, 1});
  const Program program = schedule({{{"x", x}}, {{"y", kept * total}}}, {});
  // The call's two outputs do not fit beside `kept`, but the sum of the second would, and then frees it.
  const std::optional<Program> other = with_tighter_order(program, {{}, {Ports::Elsewhere}}, 2 * 1024 + 256);
  EXPECT_EQ(program.steps[0].as<CustomStep>(), nullptr);
  EXPECT_NE(other.value_or(program).steps[0].as<CustomStep>(), nullptr);
}

TEST(CustomSteps, KeepPlainFp32TensorsBetweenFp16Products) {
  const Value x = ops::input(0, DType::F32, {16, 16});
  const Value w = ops::constant(random_tensor(DType::F32, {16, 16}, 1), "w");
  const Values both = twins(ops::transpose_matrices(ops::matmul(ops::matmul(x, w), w)));
  const Graph graph{{{"x", x}}, {{"y", ops::matmul(ops::concat(both, 0), w)}}};
  const Graph halved = optimize(graph, Precision::Fp16);

  const Program program = schedule(halved, {});
  EXPECT_TRUE(
      std::ranges::any_of(program.steps, [](const Step& step) { return step.output.dtype == DType::F16; }));
  const auto is_custom = [](const Step& step) { return step.as<CustomStep>() != nullptr; };
  ASSERT_EQ(std::ranges::count_if(program.steps, is_custom), 1);
  const Step& step = *std::ranges::find_if(program.steps, is_custom);
  ASSERT_EQ(step.inputs.size(), 2U);
  for (const View& view : {step.inputs[0], step.inputs[1], step.output}) {
    EXPECT_EQ(view.dtype, DType::F32);
    EXPECT_TRUE(same_elements(view, dense_view(view.buffer, x->type, row_major_order(2))));
  }

  const std::array input{random_tensor(DType::F32, {16, 16}, 2)};
  EXPECT_LT(relative_error(evaluate(halved.output_values(), input, {})[0],
                           evaluate(graph.output_values(), input, {})[0]),
            2e-3);
}

}  // namespace
}  // namespace kiln
