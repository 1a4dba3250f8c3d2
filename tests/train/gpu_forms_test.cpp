// What training would ask of a GPU, checked with the CPU and NVRTC alone.
#include <gmock/gmock.h>

#include "backend/cuda/binaries.h"
#include "backend/cuda/lone_step.h"
#include "backend/cuda/proposal.h"
#include "ops/evaluate.h"
#include "ops/top_k.h"
#include "ops/window_gradients.h"
#include "train/small_network.h"
#include "train/step.h"
#include "train/tape.h"

namespace kiln::train {
namespace {

constexpr int64_t kGpuWidth = 132 * 2048;

/// Computes on the CPU, and notes the kernels that a GPU would need.
struct WatchingWorkshop final : Workshop {
  std::shared_ptr<std::byte> allocate(size_t bytes) override { return cpu->allocate(bytes); }
  void upload(void* to, const void* from, size_t bytes) override { cpu->upload(to, from, bytes); }
  void download(void* to, const void* from, size_t bytes) override { cpu->download(to, from, bytes); }
  void copy_bytes(void* to, const void* from, size_t bytes) override { cpu->copy_bytes(to, from, bytes); }
  std::unique_ptr<Routine> compile(Program, const CompileOptions&) override { return nullptr; }
  int64_t width() const override { return kGpuWidth; }

  void launch(const std::shared_ptr<const Op>& op, std::span<const TensorView> inputs,
              const TensorView& output) override {
    const cuda::LoneStep step(op, inputs, output);
    if (!kernels.contains(step.key())) kernels[step.key()] = step.kernels(cuda::Target::of(86));
    cpu->launch(op, inputs, output);
  }

  std::unique_ptr<Workshop> cpu = cpu::open_workshop();
  std::map<std::string, std::vector<cuda::Kernel>> kernels;
};

TEST(GpuForms, EagerStepsAtNewShapesNeedNoNewKernel) {
  auto workshop = std::make_unique<WatchingWorkshop>();
  auto& kernels = workshop->kernels;
  Site site({cpu::open_device(), {DeviceKind::Cuda}}, std::move(workshop));
  const SmallNetwork network(site);
  Optimizer optimizer(
      network.parameters,
      {.kind = OptimizerOptions::Adam, .max_gradient_norm = 1, .schedule = {.warmup_steps = 99}});
  const auto step = [&](int64_t count, int64_t height, int64_t width) {
    optimizer.zero_grad();
    backward(network.loss(network.batch(count, height, width))[0]);
    optimizer.step();
  };
  step(4, 12, 10);
  step(4, 12, 10);
  const auto known = kernels;
  std::mt19937 random(5);
  const auto between = [&](int64_t low, int64_t high) {
    return std::uniform_int_distribution(low, high)(random);
  };
  for (int trial = 0; trial < 20; ++trial) step(between(2, 40), between(5, 30), between(5, 30));
  for (const auto& [key, listed] : kernels) EXPECT_TRUE(known.contains(key)) << key;

  std::map<std::string, const cuda::Kernel*> one_of_each;
  for (const auto& [key, listed] : kernels) one_of_each[listed[0].function] = listed.data();
  std::vector<const cuda::Kernel*> compiled;
  for (const auto& [function, kernel] : one_of_each) compiled.push_back(kernel);
  for (const auto& [source, binary] :
       cuda::compile_all(compiled, cuda::Target::of(86), cuda::DiskCache({}), {}))
    EXPECT_THAT(binary, testing::StartsWith("\177ELF"));
}

TEST(GpuForms, ARarePrimitiveIsKnownByItsRowsAndItsAlignment) {
  const Tensor x(DType::F32, {64}), places(DType::I64, {8});
  const auto top_k = std::make_shared<TopK>();
  top_k->axis = 1;
  top_k->count = 2;
  const auto key_for = [&](int64_t rows, int64_t first) {
    const TensorView input{DType::F32, {rows, 8}, {8, 1}, static_cast<float*>(x.data()) + first};
    const cuda::LoneStep step(top_k, {&input, 1}, {DType::I64, {rows, 2}, {2, 1}, places.data()});
    EXPECT_EQ(step.addresses()[0], reinterpret_cast<uintptr_t>(x.data()));
    const cuda::Kernel kernel = step.kernels(cuda::Target::of(86)).at(0);
    EXPECT_EQ(kernel.pointers[0].offset, first);
    return cuda::LoneStep::key_of(kernel);
  };
  EXPECT_EQ(key_for(3, 0), key_for(3, 0));
  EXPECT_NE(key_for(3, 0), key_for(4, 0));
  EXPECT_NE(key_for(3, 0), key_for(3, 1));
}

TEST(GpuForms, SplitSumsAndMixedPrecisionKeepTheUpdate) {
  const SmallNetwork network;
  Optimizer optimizer(network.parameters, {.learning_rate = 64});
  optimizer.set_loss_scale(256);
  const Variables batch = network.batch(6, 40, 36);
  const auto changes = [&](const TracedStep& step) {
    set_random_state({});
    std::vector<Tensor> inputs;
    for (const auto& [input, variable, feed] : step.sources)
      inputs.push_back(feed ? feed() : variable ? variable.read() : batch[inputs.size()].read());
    std::vector<Tensor> outputs = evaluate(step.graph.output_values(), inputs, {});
    outputs.resize(1 + step.assigned.size());
    return outputs;
  };
  const auto traced = [&](bool mixed, int64_t width) {
    return TracedStep(cpu_site(), network.function(), batch, &optimizer, mixed, width);
  };
  const TracedStep mixed = traced(true, kGpuWidth);
  const std::vector<Tensor> expected = changes(traced(false, 0)), split = changes(traced(false, kGpuWidth)),
                            halved = changes(mixed);
  for (size_t i = 0; i < expected.size(); ++i) {
    EXPECT_LE(relative_error(split[i], expected[i]), 1e-5) << i;
    EXPECT_LE(relative_error(halved[i], expected[i]), 2e-2) << i;
  }

  const Program program = schedule(mixed.graph, {});
  const cuda::Proposal proposal(program, cuda::Target::of(90), {.precision = Precision::Tf32}, 0);
  int split_sums = 0;
  for (size_t i = 0; i < program.steps.size(); ++i) {
    const Step& step = program.steps[i];
    if (!step.as<Conv>() && !step.as<WeightGradient>()) continue;
    EXPECT_THAT(proposal.specialised[0][i].candidates[0].tactic, testing::StartsWith("fp16")) << step.label;
    split_sums += step.as<WeightGradient>() && step.output.shape[0] != 1 ? 1 : 0;
  }
  EXPECT_EQ(split_sums, 3);
}

}  // namespace
}  // namespace kiln::train
