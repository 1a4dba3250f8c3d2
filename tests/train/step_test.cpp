#include "train/step.h"

#include <gmock/gmock.h>

#include "backend/cuda/driver.h"
#include "support/fails_with.h"
#include "train/small_network.h"
#include "train/tape.h"

namespace kiln::train {
namespace {

class Steps : public testing::TestWithParam<DeviceKind> {
 protected:
  void SetUp() override {
    if (GetParam() == DeviceKind::Cuda && cuda::driver_gap())
      GTEST_SKIP() << "no GPU: " << cuda::driver_gap().cause;
  }

  static Site& site() { return Site::at(GetParam()); }
  static std::shared_ptr<Optimizer> optimizer_for(const SmallNetwork& network) {
    return std::make_shared<Optimizer>(network.parameters,
                                       OptimizerOptions{.learning_rate = 0.1, .momentum = 0.9});
  }
};

TEST_P(Steps, CompiledOnesMatchEagerOnesDropoutIncluded) {
  const auto train = [&](bool compiles) {
    const SmallNetwork network(site());
    const auto optimizer = optimizer_for(network);
    CompiledStep step(optimizer, {Precision::Fp32});
    for (const int64_t count : {4, 3, 4, 4, 3}) {
      if (compiles) {
        step.run(network.function(), network.batch(count));
        continue;
      }
      optimizer->zero_grad();
      backward(network.loss(network.batch(count))[0]);
      optimizer->step();
    }
    return network.state();
  };
  EXPECT_THAT(train(true), testing::Pointwise(testing::DoubleNear(1e-5), train(false)));
  EXPECT_EQ(train(true), train(true));
}

TEST_P(Steps, AreTracedAgainOnlyWhenTheyMustBe) {
  const SmallNetwork network(site());
  CompiledStep step(optimizer_for(network), {});
  int traces = 0;
  const auto traces_after = [&](int64_t count) {
    step.run([&](const Variables& batch) { return ++traces, network.loss(batch); }, network.batch(count));
    return traces;
  };
  EXPECT_EQ(traces_after(4), 1);
  EXPECT_EQ(traces_after(3), 2);
  network.parameters[0].assign(call("mul", {network.parameters[0]}, {}, {0.5}));
  EXPECT_EQ(traces_after(4), 2);

  network.layers[1]->set_training(false);
  network.parameters[0].set_requires_grad(false);
  const std::vector<double> frozen = numbers_in(network.parameters[0]), mean = numbers_in(network.tensors[3]);
  EXPECT_EQ(traces_after(4), 3);
  EXPECT_EQ(numbers_in(network.parameters[0]), frozen);
  EXPECT_EQ(numbers_in(network.tensors[3]), mean);
}

TEST_P(Steps, LeaveEarlierValuesAndResultsAlone) {
  const SmallNetwork network(site());
  CompiledStep step(optimizer_for(network), {});
  const Variable first = step.run(network.function(), network.batch(4))[0],
                 snapshot = network.parameters[0].detached();
  const std::vector<double> loss = numbers_in(first), weights = numbers_in(snapshot);
  size_t settled = 0;
  for (int i = 0; i < 30; ++i) {
    step.run(network.function(), network.batch(4));
    if (i == 3) settled = site().memory.usage().in_use;
  }
  EXPECT_EQ(site().memory.usage().in_use, settled);
  EXPECT_EQ(numbers_in(first), loss);
  EXPECT_EQ(numbers_in(snapshot), weights);
  EXPECT_NE(numbers_in(network.parameters[0]), weights);
}

TEST_P(Steps, ChangeNothingIfTheyFail) {
  const SmallNetwork network(site());
  const auto optimizer = optimizer_for(network);
  CompiledStep step(optimizer, {});
  const std::vector<double> before = network.state();
  const uint64_t draws = random_state().draws;
  const Variables bad{network.batch(4)[0], filled(site(), DType::I64, {4}, 5)};
  EXPECT_THAT([&] { step.run(network.function(), bad); }, refused("cross_entropy: a class is not from 0 to 4"));
  EXPECT_EQ(network.state(), before);
  EXPECT_EQ(random_state().draws, draws);
  EXPECT_EQ(optimizer->state().steps, 0);
  step.run(network.function(), network.batch(4));
  EXPECT_NE(network.state(), before);
}

TEST_P(Steps, RefuseWhatATraceCannotDo) {
  const SmallNetwork network(site());
  CompiledStep step(optimizer_for(network), {});
  Variable leaked;
  const auto expect_refusal = [&](const std::function<void(const Variable&)>& misuse, const std::string& text) {
    const auto function = [&](const Variables& batch) {
      return misuse(leaked = network.loss(batch)[0]), Variables{leaked};
    };
    EXPECT_THAT([&] { step.run(function, network.batch(2)); }, refused(text));
  };
  expect_refusal([](const Variable& loss) { loss.read(); }, "has no elements inside a compiled step");
  expect_refusal([](const Variable& loss) { backward(loss); }, "cannot run backward");
  expect_refusal([](const Variable&) { make_layer({LayerOptions::Linear, 1, 1}); }, "cannot create a layer");
  EXPECT_THAT([&] { call("neg", {leaked}); }, refused("was made while a function was traced"));
}

TEST_P(Steps, InMixedPrecisionLowerTheLossScaleUntilNothingOverflows) {
  const Variable weights = leaf_of({8, 8}, std::vector<double>(64, 1), site());
  const auto optimizer =
      std::make_shared<Optimizer>(Variables{weights}, OptimizerOptions{.learning_rate = 0.125});
  CompiledStep step(optimizer, {Precision::Fp16});
  const auto loss = [&](const Variables& x) {
    return Variables{call("sum", {call("mul", {call("linear", {x[0], weights})}, {}, {4})}, {0})};
  };
  step.run(loss, {filled(site(), DType::F32, {8, 8}, 1)});
  EXPECT_THAT(numbers_in(weights), testing::Each(-3));
  EXPECT_EQ(optimizer->state().loss_scale, GetParam() == DeviceKind::Cuda ? 8192 : 65536);
}

/// The CPU, with room for a routine only while `has_room` says so.
class CrampedWorkshop final : public Workshop {
 public:
  explicit CrampedWorkshop(std::function<bool()> has_room) : has_room_(std::move(has_room)) {}

  std::shared_ptr<std::byte> allocate(size_t bytes) override { return cpu_->allocate(bytes); }
  void upload(void* to, const void* from, size_t bytes) override { cpu_->upload(to, from, bytes); }
  void download(void* to, const void* from, size_t bytes) override { cpu_->download(to, from, bytes); }
  void copy_bytes(void* to, const void* from, size_t bytes) override { cpu_->copy_bytes(to, from, bytes); }
  void launch(const std::shared_ptr<const Op>& op, std::span<const TensorView> inputs,
              const TensorView& output) override {
    cpu_->launch(op, inputs, output);
  }
  std::unique_ptr<Routine> compile(Program program, const CompileOptions& options) override {
    if (!has_room_()) fail(ErrorCode::OutOfMemory, "there is no room");
    return cpu_->compile(std::move(program), options);
  }
  int64_t width() const override { return cpu_->width(); }

 private:
  std::function<bool()> has_room_;
  std::unique_ptr<Workshop> cpu_ = cpu::open_workshop();
};

TEST(CrampedSteps, GiveUpTheCacheAndTheirOtherPrograms) {
  constexpr int64_t kLarge = 1 << 16;
  std::function<bool()> has_room;
  Site site(choose_device(DeviceKind::Cpu, 0), std::make_unique<CrampedWorkshop>([&] { return has_room(); }));
  has_room = [&] { return site.memory.usage().cached + site.memory.usage().in_use < kLarge; };
  CompiledStep step(nullptr, {});
  const auto sum_of = [&](int64_t count) {
    const auto sum = [](const Variables& x) { return Variables{call("sum", x, {0})}; };
    return numbers_in(step.run(sum, {filled(site, DType::F32, {count}, 1)})[0])[0];
  };
  site.memory.allocate(kLarge);
  EXPECT_EQ(sum_of(kLarge), kLarge);
  EXPECT_EQ(sum_of(3), 3);
}

INSTANTIATE_TEST_SUITE_P(Cpu, Steps, testing::Values(DeviceKind::Cpu));
INSTANTIATE_TEST_SUITE_P(Gpu, Steps, testing::Values(DeviceKind::Cuda));

}  // namespace
}  // namespace kiln::train
