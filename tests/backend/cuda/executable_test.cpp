// Whole programs on the GPU: the tuner, the arena, graphs for new shapes, and faults.
#include "backend/cuda/executable.h"

#include <cmath>
#include <cstring>
#include <set>
#include <thread>

#include "backend/cuda/gpu_test.h"
#include "ops/evaluate.h"
#include "ops/ops.h"
#include "support/data.h"
#include "support/fails_with.h"
#include "support/kernel_cases.h"

namespace kiln::cuda {
namespace {

class GpuExecutable : public GpuTest {
 protected:
  static std::unique_ptr<Executable> build(const Graph& graph, CompileOptions options) {
    if (!options.cache_folder) options.cache_folder = cache_folder();
    return open_device(0)->compile(schedule(optimize(graph, options.precision), options.opt), options);
  }

  static std::vector<Tensor> run(Runner& runner, const Graph& graph, const Bindings& bindings,
                                 const std::vector<Tensor>& inputs) {
    std::vector<Tensor> outputs;
    for (const Port& port : graph.outputs)
      outputs.emplace_back(port.value.dtype(), evaluate(port.value.shape(), bindings));
    const auto views = [](const std::vector<Tensor>& tensors) {
      std::vector<TensorView> result(tensors.size());
      std::ranges::transform(tensors, result.begin(), &Tensor::view);
      return result;
    };
    runner.run({bindings, views(inputs), views(outputs)});
    return outputs;
  }

  static double error_at(Runner& runner, const Graph& graph, const Bindings& bindings, unsigned seed) {
    const Value& input = graph.inputs[0].value;
    const std::vector inputs{random_tensor(input.dtype(), evaluate(input.shape(), bindings), seed)};
    return relative_error(run(runner, graph, bindings, inputs)[0],
                          evaluate(graph.output_values(), inputs, bindings)[0]);
  }
};

TEST_F(GpuExecutable, RunsShapesItWasNotTunedFor) {
  const KernelCase source = make_kernel_case("conv_residual");
  for (const auto& [precision, tolerance] :
       {std::pair(Precision::Fp32, 1e-5), std::pair(Precision::Fp16, 2e-3)}) {
    const auto executable = build(source.graph, {.precision = precision, .opt = source.bindings});
    const auto runner = executable->make_runner();
    // More shapes than the runner keeps, so the last pass needs the first ones again.
    for (int64_t i = 0; i < 45; ++i) {
      const int64_t n = i % 40;
      const Bindings bindings = n == 0 ? source.bindings : Bindings{1 + n % 3, 1 + n % 7, 1 + n % 11};
      EXPECT_LT(error_at(*runner, source.graph, bindings, i), tolerance) << to_text(bindings);
    }
  }
}

TEST_F(GpuExecutable, RunsInFlightOutlastTheirGraphs) {
  const KernelCase source = make_kernel_case("matmul_feed_forward");
  const Graph& graph = source.graph;
  const auto executable = build(graph, {.precision = Precision::Fp16, .opt = source.bindings});
  const auto runner = executable->make_runner();
  struct Call {
    Bindings bindings;
    Tensor input;
    std::shared_ptr<std::byte> output;  // Pinned, so that enqueue() does not wait for it.
  };
  std::vector<Call> calls;
  // More shapes than the runner keeps.
  for (int64_t i = 0; i < 60; ++i) {
    const Bindings bindings{3 - i % 3, 100 - i};
    const Tensor input = random_tensor(DType::F32, evaluate(graph.inputs[0].value.shape(), bindings), i);
    calls.push_back({bindings, input, runner->allocate_host(input.byte_size())});
  }
  for (const Call& call : calls) {
    const std::array inputs{call.input.view()};
    std::array outputs = inputs;
    outputs[0].data = call.output.get();
    runner->enqueue({call.bindings, inputs, outputs});
  }
  runner->wait();
  for (const Call& call : calls) {
    const Tensor expected = evaluate(graph.output_values(), std::vector{call.input}, call.bindings)[0];
    const Tensor found(DType::F32, expected.shape());
    std::memcpy(found.view().data, call.output.get(), found.byte_size());
    EXPECT_LT(relative_error(found, expected), 2e-3) << to_text(call.bindings);
  }
}

TEST_F(GpuExecutable, RunnersWorkSideBySide) {
  const KernelCase source = make_kernel_case("matmul_feed_forward");
  const auto executable =
      build(source.graph, {.precision = Precision::Fp16, .opt = source.bindings, .optimization_level = 0});
  std::vector<std::jthread> threads;
  for (int64_t t = 0; t < 6; ++t) {
    threads.emplace_back([&, t] {
      const auto runner = executable->make_runner();
      for (int64_t i = 0; i < 10; ++i) EXPECT_LT(error_at(*runner, source.graph, {1 + t, 1 + 5 * i}, i), 2e-3);
    });
  }
}

TEST_F(GpuExecutable, ASecondBuildCompilesAndTimesNothing) {
  const KernelCase source = make_kernel_case("conv_strided_pointwise");
  const Path folder = Path(testing::TempDir()) / "kiln-tuner-test";
  std::filesystem::remove_all(folder);
  std::set<std::string> stages;
  const CompileOptions options{.precision = Precision::Fp16,
                               .cache_folder = folder,
                               .progress = [&](std::string_view stage, int, int) { stages.emplace(stage); }};

  const KernelChoice first = build(source.graph, options)->report().kernels.back();
  EXPECT_THAT(stages, testing::ElementsAre("Compiling kernels", "Loading kernels", "Loading weights",
                                           "Timing kernels"));
  stages.clear();
  const KernelChoice second = build(source.graph, options)->report().kernels.back();
  EXPECT_THAT(stages, testing::ElementsAre("Loading kernels", "Loading weights"));
  EXPECT_EQ(first.name, second.name);
  EXPECT_TRUE(first.microseconds.has_value());
  EXPECT_EQ(first.microseconds, second.microseconds);
  std::filesystem::remove_all(folder);
}

TEST_F(GpuExecutable, AnActivationPastFp16sRangeIsClamped) {
  const auto filled = [](double value) {
    return Tensor::from_reals(DType::F32, {8, 8}, std::vector<double>(64, value));
  };
  Graph graph;
  graph.inputs.push_back({"x", ops::input(0, DType::F32, {8, 8})});
  const Value large = ops::matmul(graph.inputs[0].value, ops::constant(filled(100)));
  graph.outputs.push_back({"y", ops::matmul(large, ops::constant(filled(0.125)))});
  const auto executable = build(graph, {.precision = Precision::Fp16, .optimization_level = 0});
  const auto runner = executable->make_runner();
  EXPECT_THAT(run(*runner, graph, {}, {filled(-100)})[0].to_reals(), testing::Each(-65504));
  EXPECT_THAT(run(*runner, graph, {}, {filled(NAN)})[0].to_reals(), testing::Each(testing::IsNan()));
}

TEST_F(GpuExecutable, AnFp16ModelKeepsItsInfinities) {
  Graph graph;
  graph.inputs.push_back({"x", ops::input(0, DType::F16, {1, 2})});
  const Value logarithms = ops::call(Fn::Log, {graph.inputs[0].value});
  graph.outputs.push_back({"y", ops::reduce(Reduce::Min, logarithms, {1})});
  const auto executable = build(graph, {.precision = Precision::Fp16, .optimization_level = 0});
  const Tensor x = Tensor::from_reals(DType::F16, {1, 2}, {1, 0});
  EXPECT_THAT(run(*executable->make_runner(), graph, {}, {x})[0].to_reals(), testing::ElementsAre(-INFINITY));
}

TEST_F(GpuExecutable, BlamesTheFirstOfTwoBadIndices) {
  Graph graph;
  graph.inputs.push_back({"ids", ops::input(0, DType::I64, {1})});
  const Value remap = ops::constant(Tensor::from_integers(DType::I64, {2}, {0, 7}));
  const Value inner = ops::gather_elements(remap, graph.inputs[0].value, 0);
  inner->label = "remap";
  const Value table = ops::constant(Tensor::from_reals(DType::F32, {2}, {10, 20}));
  graph.outputs.push_back({"found", ops::gather_elements(table, inner, 0)});
  graph.outputs[0].value->label = "lookup";
  const auto executable = build(graph, {});
  const auto runner = executable->make_runner();
  const auto look_up = [&](int64_t id) {
    run(*runner, graph, {}, {Tensor::from_integers(DType::I64, {1}, {id})});
  };
  EXPECT_THAT([&] { look_up(1); }, fails_with(ErrorCode::InvalidArgument, "lookup"));
  EXPECT_THAT([&] { look_up(2); }, fails_with(ErrorCode::InvalidArgument, "remap"));
}

TEST_F(GpuExecutable, OtherCodeMaySynchroniseTheGpuMeanwhile) {
  const KernelCase source = make_kernel_case("conv_residual");
  const auto executable = build(source.graph, {.precision = Precision::Fp32, .opt = source.bindings});
  const os::Library library = os::load_library(os::kWindows ? "nvcuda.dll" : "libcuda.so.1");
  const auto synchronize = reinterpret_cast<CUresult (*)()>(library.symbol("cuCtxSynchronize"));
  const std::jthread other([&](const std::stop_token& token) {
    const Gpu::Scope scope(Gpu::at(0));
    while (!token.stop_requested()) ASSERT_EQ(synchronize(), CUDA_SUCCESS);
  });
  const auto runner = executable->make_runner();
  for (int64_t i = 1; i < 20; ++i) EXPECT_LT(error_at(*runner, source.graph, {1, 3, i}, i), 1e-5);
}

TEST_F(GpuExecutable, ReportsABadIndexAndGoesOn) {
  Graph graph;
  graph.inputs.push_back({"ids", ops::input(0, DType::I64, {2})});
  const Value table = ops::constant(Tensor::from_reals(DType::F32, {3}, {10, 20, 30}));
  graph.outputs.push_back({"found", ops::gather_elements(table, graph.inputs[0].value, 0)});
  graph.outputs[0].value->label = "lookup";
  const auto executable = build(graph, {});
  const auto runner = executable->make_runner();
  const auto look_up = [&](int64_t id) {
    return run(*runner, graph, {}, {Tensor::from_integers(DType::I64, {2}, {1, id})})[0].to_reals();
  };
  EXPECT_THAT([&] { look_up(3); }, fails_with(ErrorCode::InvalidArgument, "lookup: an index is out of range"));
  EXPECT_THAT(look_up(-1), testing::ElementsAre(20, 30));
}

TEST_F(GpuExecutable, RefusesATensorPastTheIndexLimit) {
  Graph graph;
  graph.inputs.push_back({"x", ops::input(0, DType::F32, {60000, 1})});
  const Value& x = graph.inputs[0].value;
  graph.outputs.push_back({"outer", x * ops::transpose_matrices(x)});
  EXPECT_THAT([&] { build(graph, {}); }, fails_with(ErrorCode::Unsupported, "3600000000 elements"));
}

}  // namespace
}  // namespace kiln::cuda
