#include "train/checkpoint.h"

#include "support/fails_with.h"
#include "train/file_fixtures.h"
#include "train/random.h"
#include "train/safetensors.h"
#include "train/tape.h"

namespace kiln::train::file_tests {
namespace {

using ::testing::AllOf;

using Checkpoints = WithFolder;

struct TrainingRun {
  explicit TrainingRun(const OptimizerOptions& options) : optimizer(trainable(net.named()), options) {}

  void take_steps(int count) {
    for (int step = 0; step < count; ++step) {
      optimizer.zero_grad();
      const Variable x = normal(host_site(), DType::F32, {4, 2, 5, 5}, 0, 1);
      backward(call("mse", {net({x})[0], noise({4, 3}, 1)}, {0}));
      optimizer.step();
    }
  }

  std::vector<std::vector<double>> values() const {
    std::vector<std::vector<double>> all;
    for (const NamedVariable& each : net.named()) all.push_back(reals_of(each.variable));
    return all;
  }

  SmallNet net;
  Optimizer optimizer;
};

TEST_F(Checkpoints, AResumedRunEndsWithTheSameBits) {
  const Schedule schedule{.kind = Schedule::Cosine, .warmup_steps = 2, .steps = 8, .factor = 0.1};
  for (const OptimizerOptions& options :
       {OptimizerOptions{}, OptimizerOptions{.momentum = 0.9, .schedule = schedule},
        OptimizerOptions{.kind = OptimizerOptions::AdamW, .weight_decay = 0.1, .schedule = schedule}}) {
    for (const int first_steps : {0, 3}) {
      set_random_state({UINT64_MAX - 5, 0});
      TrainingRun whole(options);
      whole.optimizer.set_learning_rate(0.1 / 3);
      whole.take_steps(first_steps);
      save_checkpoint(file, whole.net.named(), &whole.optimizer);
      const auto saved = whole.values();
      whole.take_steps(4);

      set_random_state({77, 0});
      TrainingRun resumed(options);
      NamedVariables reversed = resumed.net.named();
      std::ranges::reverse(reversed);
      Checkpoint(file).restore(reversed, &resumed.optimizer);
      resumed.take_steps(4);
      EXPECT_EQ(resumed.values(), whole.values());
      EXPECT_NE(resumed.values(), saved);
    }
  }
}

TEST_F(Checkpoints, TheWeightsAloneCanBeRestored) {
  TrainingRun first({.kind = OptimizerOptions::Adam});
  first.take_steps(1);
  save_checkpoint(file, first.net.named(), &first.optimizer, {{"epoch", "3"}});
  const TrainingRun second({});
  const uint64_t draws = random_state().draws;

  const Checkpoint checkpoint(file);
  checkpoint.restore(second.net.named());
  EXPECT_EQ(second.values(), first.values());
  EXPECT_EQ(random_state().draws, draws);
  EXPECT_TRUE(checkpoint.has_optimizer());
  EXPECT_EQ(checkpoint.tensors().size(), first.net.named().size());
  EXPECT_EQ(checkpoint.metadata(), (Archive::Metadata{{"epoch", "3"}}));
}

TEST_F(Checkpoints, EveryMismatchIsListedAndNothingChanges) {
  save_checkpoint(file, {{"fits", noise({2}, 1)},
                         {"wide", noise({2, 3}, 1)},
                         {"whole", noise({2}, 1, DType::I64)},
                         {"extra", noise({}, 1)}});
  const Variable fits = noise({2}, 2);
  const NamedVariables model{
      {"fits", fits}, {"wide", noise({3, 2}, 2)}, {"whole", noise({2}, 2)}, {"absent", noise({1}, 2)}};
  EXPECT_THAT([&] { Checkpoint(file).restore(model); },
              AllOf(refused("shape: 'wide' must be float32 [3, 2], but in the file is float32 [2, 3]"),
                    refused("type: 'whole' must be float32 [2], but in the file is int64 [2]"),
                    refused("missing: 'absent' (float32 [1])"), refused("unexpected: 'extra' (float32 [])")));
  EXPECT_EQ(reals_of(fits), reals_of(noise({2}, 2)));

  Checkpoint(file).restore(model, nullptr, {"w*e", "extra", "abs*"});
  EXPECT_EQ(reals_of(fits), reals_of(noise({2}, 1)));
  EXPECT_EQ(reals_of(model[1].variable), reals_of(noise({3, 2}, 2)));
}

TEST_F(Checkpoints, AComputedTensorStopsTheWholeLoad) {
  NamedVariables stored, model;
  const Variable source = noise({2}, 3);
  source.set_requires_grad(true);
  for (int i = 0; i < 9; ++i) {
    stored.push_back({std::to_string(i), noise({2}, 1)});
    model.push_back({std::to_string(i), i == 4 ? call("neg", {source}) : noise({2}, 2)});
  }
  save_checkpoint(file, stored);
  EXPECT_THAT([&] { Checkpoint(file).restore(model); }, refused("'4', which an operation computed"));
  model.erase(model.begin() + 4);
  for (const NamedVariable& each : model) EXPECT_EQ(reals_of(each.variable), reals_of(noise({2}, 2)));
}

TEST_F(Checkpoints, FloatsConvert) {
  for (const DType dtype : {DType::F16, DType::BF16, DType::F64}) {
    const Variable stored = noise({5}, 1, dtype), own = noise({5}, 2);
    save_checkpoint(file, {{"w", stored}});
    Checkpoint(file).restore({{"w", own}});
    EXPECT_EQ(own.dtype(), DType::F32);
    EXPECT_LT(relative_error(own.read(), stored.read()), 1e-7);
  }
}

TEST_F(Checkpoints, TiedWeightsNeedOneNameAndOneValue) {
  const Variable tied = noise({3}, 2);
  save_checkpoint(file, {{"b", noise({3}, 1)}});
  Checkpoint(file).restore({{"a", tied}, {"b", tied}});
  EXPECT_EQ(reals_of(tied), reals_of(noise({3}, 1)));
  save_checkpoint(file, {{"a", noise({3}, 3)}, {"b", noise({3}, 4)}});
  EXPECT_THAT([&] { Checkpoint(file).restore({{"a", tied}, {"b", tied}}); },
              refused("'a' and 'b' are one tensor"));
}

TEST_F(Checkpoints, TheOptimizerMustFitToo) {
  TrainingRun first({.kind = OptimizerOptions::Adam}), plain({}), second({.kind = OptimizerOptions::Adam});
  first.take_steps(2);
  const NamedVariables model = second.net.named();
  const auto before = second.values();
  save_checkpoint(file, first.net.named());
  EXPECT_THAT([&] { Checkpoint(file).restore(model, &second.optimizer); }, refused("the state of none"));

  save_checkpoint(file, first.net.named(), &first.optimizer);
  EXPECT_THAT([&] { Checkpoint(file).restore(plain.net.named(), &plain.optimizer); },
              refused("it must be 'SGD', but in the file is 'Adam'"));
  Optimizer partial(trainable(named_tensors(*second.net.head)), {.kind = OptimizerOptions::Adam});
  EXPECT_THAT([&] { Checkpoint(file).restore(model, &partial); },
              refused("unexpected: 'optimizer.conv.weight.exp_avg_sq'"));

  Archive edited = parse_archive(read_file(file), "file");
  edited.tensors.erase("optimizer.conv.bias.exp_avg");
  edited.tensors["optimizer.learning_rate"] = Tensor::from_reals(DType::F64, {}, {NAN});
  write_safetensors(folder / "edited", edited);
  EXPECT_THAT(
      [&] { Checkpoint(folder / "edited").restore(model, &second.optimizer); },
      AllOf(refused("missing: 'optimizer.conv.bias.exp_avg'"), refused("learning_rate' cannot be nan")));
  EXPECT_EQ(second.values(), before);
  EXPECT_EQ(second.optimizer.state().steps, 0);

  Checkpoint(file).restore(model, &second.optimizer, {"head.*"});
  EXPECT_EQ(second.optimizer.state().slots.front().updates, 2);
  EXPECT_EQ(second.optimizer.state().slots.back().updates, 0);
}

TEST_F(Checkpoints, BadNamesAreRefusedBeforeAnythingIsWritten) {
  const Variable x = noise({1}, 1);
  x.set_requires_grad(true);
  const Optimizer optimizer({x}, {});
  EXPECT_THAT([&] { save_checkpoint(file, {{"a", x}, {"a", x}}); }, refused("two tensors are named 'a'"));
  EXPECT_THAT([&] { save_checkpoint(file, {{"", x}}); }, refused("has no name"));
  EXPECT_THAT([&] { save_checkpoint(file, {}, &optimizer); }, refused("not among the named tensors"));
  EXPECT_THAT([&] { save_checkpoint(file, {{"optimizer.steps", x}}, &optimizer); }, refused("own names start"));
  EXPECT_THAT([&] { save_checkpoint(file, {}, nullptr, {{"kiln.format", "2"}}); }, refused("Kiln's own"));
  EXPECT_TRUE(std::filesystem::is_empty(folder));
}

TEST_F(Checkpoints, ALaterFormatIsRefused) {
  write_safetensors(file, {.metadata = {{"kiln.format", "2"}}});
  EXPECT_THAT([&] { Checkpoint{file}; }, fails_with(ErrorCode::Unsupported, "use a later release"));
}

// Every release must read this file, so it is never written again. It is from after two steps of Adam at the
// rate 0.25, from the weights 1, 2, 3, with the gradient 1, -2, 4.
TEST_F(Checkpoints, Format1StillOpens) {
  const Variable weight = noise({3}, 1), count = noise({}, 1, DType::I64);
  weight.set_requires_grad(true);
  Optimizer optimizer({weight}, {.kind = OptimizerOptions::Adam});
  const Checkpoint checkpoint(Path("tests/data/checkpoint-format-1.safetensors"));
  checkpoint.restore({{"weight", weight}, {"count", count}}, &optimizer);

  const auto near = [](const std::vector<double>& values) {
    return ::testing::Pointwise(::testing::DoubleNear(1e-5), values);
  };
  const OptimizerState& state = optimizer.state();
  EXPECT_THAT(reals_of(weight), near({0.5, 2.5, 2.5}));
  EXPECT_THAT(reals_of(count), near({9}));
  EXPECT_THAT(reals_of(state.slots[0].moments.at(0)), near({0.19, -0.38, 0.76}));
  EXPECT_THAT(reals_of(state.slots[0].moments.at(1)), near({0.001999, 0.007996, 0.031984}));
  EXPECT_EQ(std::tuple(state.slots[0].updates, state.steps, state.learning_rate, state.loss_scale),
            std::tuple(2, 2, 0.25, 65536));
  EXPECT_EQ(random_state().seed, 42);
  EXPECT_EQ(checkpoint.metadata().at("epoch"), "1");
}

}  // namespace
}  // namespace kiln::train::file_tests
