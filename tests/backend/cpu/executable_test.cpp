#include <thread>

#include "backend/cpu/device.h"
#include "ops/evaluate.h"
#include "ops/ops.h"
#include "support/data.h"
#include "support/fails_with.h"
#include "support/kernel_cases.h"

namespace kiln::cpu {
namespace {

using ::testing::ElementsAre;
using ::testing::StartsWith;

/// Small integers, whose sums and products are exact.
Tensor pattern(const Extents& shape) {
  std::vector<int64_t> values(element_count(shape));
  for (int64_t i = 0; i < std::ssize(values); ++i) values[i] = i * 7 % 11 - 4;
  return Tensor::from_integers(DType::F32, shape, values);
}

struct Model {
  Model(const Value& x, const Value& y, const Bindings& opt)
      : output(y),
        executable(open_device()->compile(schedule({.inputs = {{"x", x}}, .outputs = {{"y", y}}}, opt),
                                          {.opt = opt})) {}

  std::vector<double> run(Runner& runner, const Tensor& x, const Bindings& bindings) const {
    const Tensor y(output.dtype(), evaluate(output.shape(), bindings));
    const TensorView views[] = {x.view(), y.view()};
    runner.run({bindings, {views, 1}, {views + 1, 1}});
    return y.to_reals();
  }

  Value output;
  std::unique_ptr<Executable> executable;
};

Model skip_connection() {
  const Value x = ops::input(0, DType::F32, {Dim::symbol(0, "batch", 0), 8, Dim::symbol(1, "width")});
  const Value first = ops::conv(x, ops::constant(pattern({8, 8, 3})), {{3, 1, 1, 1, 1}});
  const Value joined = ops::concat({first, ops::call(Fn::Relu, {first})}, 1);
  const Value second = ops::conv(joined, ops::constant(pattern({3, 16, 1})), {{1}});
  return {x, second + ops::constant(pattern({3, 1})), {1, 4}};
}

void expect_right_for_many_shapes(const Model& model) {
  const std::unique_ptr<Runner> runner = model.executable->make_runner();
  for (int64_t round = 0; round < 60; ++round) {
    const Bindings bindings{round % 3, 1 + round % 7 * 9};
    const Tensor x = pattern({bindings[0], 8, bindings[1]});
    ASSERT_EQ(model.run(*runner, x, bindings), evaluate({model.output}, {&x, 1}, bindings)[0].to_reals());
  }
}

TEST(CpuDevice, ComputesInFp32) {
  EXPECT_FALSE(open_device()->name().empty());
  EXPECT_EQ(open_device()->precision_for(Precision::Fp16), Precision::Fp32);
}

TEST(CpuExecutable, RunsAnyShapeFromManyThreads) {
  const Model model = skip_connection();
  const std::jthread other([&] { expect_right_for_many_shapes(model); });
  expect_right_for_many_shapes(model);
}

TEST(CpuExecutable, DropsOnlyTheDenormalWeightsThatOthersOutweigh) {
  constexpr double kTiny = 0x1p-130, kHuge = 0x1p100;
  // The first result has an ordinary weight, whose input is zero. The second has denormal weights alone.
  const std::vector by_result{1.0, kTiny, 3 * kTiny, 2 * kTiny}, by_input{1.0, 3 * kTiny, kTiny, 2 * kTiny};
  const auto check = [&](const Extents& shape, const Extents& weight_shape, const std::vector<double>& values,
                         const auto& layer) {
    const Tensor weights = Tensor::from_reals(DType::F32, weight_shape, values);
    const Value x = ops::input(0, DType::F32, to_shape(shape));
    const Model model(x, layer(x, ops::constant(weights)), {});
    const Tensor input = Tensor::from_reals(DType::F32, shape, {0, kHuge});
    EXPECT_THAT(model.run(*model.executable->make_runner(), input, {}), ElementsAre(0, 2 * kTiny * kHuge));
    EXPECT_EQ(weights.to_reals(), values);
  };
  check({1, 2}, {2, 2}, by_input, ops::matmul);
  check({1, 2, 1}, {2, 2, 1}, by_result, [](const Value& x, const Value& w) { return ops::conv(x, w, {{1}}); });
  check({1, 2, 1}, {2, 2, 1}, by_input,
        [](const Value& x, const Value& w) { return ops::conv_transpose(x, w, {{1}}); });
}

TEST(CpuExecutable, ReportsItsKernelsAndKeepsOnlyPackedWeights) {
  const Value x = ops::input(0, DType::F32, {2, 5});
  const Value product = ops::matmul(x, ops::constant(pattern({5, 32})));
  const ExecutableReport report = Model(x, product + ops::constant(pattern({32})), {}).executable->report();
  ASSERT_EQ(report.kernels.size(), 2U);
  EXPECT_THAT(report.kernels[0].name, StartsWith("gemm"));
  EXPECT_THAT(report.kernels[1].name, StartsWith("map"));
  EXPECT_EQ(report.weight_bytes, (5 * 32 + 32) * sizeof(float));
  EXPECT_EQ(report.memory.bytes, 2 * 32 * sizeof(float));
}

TEST(CpuExecutable, NamesTheStepThatFailsAndStaysUsable) {
  const Value ids = ops::input(0, DType::I64, {1});
  const Value rows = ops::gather_elements(ops::constant(pattern({3})), ids, 0);
  rows->label = "the embedding";
  const Model model(ids, rows, {});
  const std::unique_ptr<Runner> runner = model.executable->make_runner();
  const auto look_up = [&](int64_t id) {
    return model.run(*runner, Tensor::from_integers(DType::I64, {1}, {id}), {});
  };
  EXPECT_THAT([&] { look_up(3); }, fails_with(ErrorCode::InvalidArgument, "at the embedding: index 3"));
  EXPECT_THAT(look_up(1), ElementsAre(3));
}

TEST(CpuExecutable, TimesEachRun) {
  const Model model = skip_connection();
  const Tensor x = pattern({1, 8, 4});
  const Tensor y(DType::F32, {1, 3, 4});
  const TensorView views[] = {x.view(), y.view()};
  std::vector<double> milliseconds(3, -1);
  model.executable->make_runner()->time({{1, 4}, {views, 1}, {views + 1, 1}}, milliseconds);
  EXPECT_THAT(milliseconds, ::testing::Each(::testing::Ge(0)));
  EXPECT_EQ(y.to_reals(), evaluate({model.output}, {&x, 1}, {1, 4})[0].to_reals());
}

std::vector<Tensor> run_case(const KernelCase& sample, const Simd& simd) {
  const Program program = schedule(optimize(sample.graph, Precision::Fp32), sample.bindings);
  std::vector<Tensor> results;
  std::vector<TensorView> inputs;
  std::vector<TensorView> outputs;
  for (const Tensor& input : sample.inputs) inputs.push_back(input.view());
  for (const View& output : program.outputs) {
    outputs.push_back(results.emplace_back(output.dtype, evaluate(output.shape, sample.bindings)).view());
  }
  const std::unique_ptr<Executable> executable = open_device(simd)->compile(program, {.opt = sample.bindings});
  executable->make_runner()->run({sample.bindings, inputs, outputs});
  return results;
}

using CpuCase = ::testing::TestWithParam<std::string>;

TEST_P(CpuCase, MatchesTheUnoptimisedGraph) {
  const KernelCase sample = make_kernel_case(GetParam());
  const std::vector<Tensor> expected = evaluate(sample.graph.output_values(), sample.inputs, sample.bindings);
  // Where rounding meets a near tie, a level may differ by one.
  const double limit = sample.name.find("levels") != std::string::npos ? 1e-3 : 1e-5;
  for (const Simd* simd : usable_simds()) {
    const std::vector<Tensor> results = run_case(sample, *simd);
    for (size_t i = 0; i < results.size(); ++i) {
      EXPECT_LE(relative_error(results[i], expected[i]), limit) << simd->name << ", output " << i;
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Shared, CpuCase, ::testing::ValuesIn(kernel_case_names()),
                         [](const auto& info) { return info.param; });

}  // namespace
}  // namespace kiln::cpu
