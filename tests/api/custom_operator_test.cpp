#include <atomic>
#include <stdexcept>

#include "custom_operators.h"

namespace kiln::testing {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::FloatNear;
using ::testing::HasSubstr;
using ::testing::Pointwise;
using ::testing::ThrowsMessage;

enum class Place { Cpu, GpuKernel, GpuCallback };

class CustomOperators : public ::testing::TestWithParam<Place> {
 protected:
  void SetUp() override {
    if (GetParam() != Place::Cpu && doctor().find("\"gpu_ready\":true") == std::string::npos)
      GTEST_SKIP() << "no GPU";
  }

  /// Each operator keeps only the form under test.
  static EngineOptions with(std::vector<OperatorDefinition> definitions,
                            Precision precision = Precision::Fp32) {
    EngineOptions options{.device = {GetParam() == Place::Cpu ? DeviceKind::Cpu : DeviceKind::Cuda},
                          .precision = precision};
    for (OperatorDefinition& definition : definitions) {
      if (GetParam() == Place::GpuKernel) definition.compute = nullptr;
      if (GetParam() == Place::GpuCallback) definition.cuda_source.clear();
      options.custom_operators.emplace_back(std::move(definition));
    }
    return options;
  }
};

class Callbacks : public CustomOperators {};

/// What test.Ramp gives, from ONNX's own operators.
NetworkValue plain_ramp(const NetworkValue& x, float gain, int64_t period) {
  Network network = x.network();
  const auto number = [&](int64_t value) { return network.add("Constant", {}, {{"value_int", value}}); };
  const NetworkValue places = network.add("Range", {number(0), network.add("Size", {x}), number(1)});
  const NetworkValue steps = cast(network.add("Mod", {places, number(period)}), DType::Float32);
  return x * gain + network.add("Reshape", {steps, network.add("Shape", {x})});
}

/// Ramps between convolutions, on a view, into a concatenation, in a row, and on a weight.
Network ramps_among_layers(bool is_custom) {
  Network network;
  const auto ramped = [&](const NetworkValue& x, float gain, int64_t period) {
    return is_custom ? network.add("test.Ramp", {x}, {{"gain", gain}, {"period", period}})
                     : plain_ramp(x, gain, period);
  };
  const NetworkValue x = network.add_input("x", DType::Float32, {"batch", 8, "side", "side"});
  const NetworkValue w = network.add_weight("w", noise({8, 8, 3, 3}, 1));
  const NetworkValue features = relu(conv(x, w, {}, {.padding = 1}));
  const NetworkValue first = ramped(conv(features, w, {}, {.padding = 1}), 0.25, 5);
  const NetworkValue second = ramped(ramped(transpose(features, {0, 1, 3, 2}), 2, 3), -1, 11);
  const NetworkValue filters = ramped(network.add_weight("v", noise({3, 24, 1, 1}, 2)), 3, 2);
  network.add_output("y", conv(concat({first, second, features}, 1), filters));
  return network;
}

void expect_close(const Tensor& actual, const Tensor& expected, float tolerance) {
  ASSERT_EQ(actual.shape(), expected.shape());
  float scale = 0;
  for (const float value : expected.values<float>()) scale = std::max(scale, std::abs(value));
  EXPECT_THAT(values_of<float>(actual), Pointwise(FloatNear(tolerance * scale), values_of<float>(expected)));
}

TEST_P(CustomOperators, SeeDenseTensorsOfTheDeclaredTypeAmongOtherLayers) {
  const Engine reference = ramps_among_layers(false).build({.device = {DeviceKind::Cpu}});
  for (const Precision precision : {Precision::Fp32, Precision::Fp16}) {
    EngineOptions options = with({ramp()}, precision);
    options.shapes = {{"x", {1, 8, 6, 6}}};
    const Engine engine = ramps_among_layers(true).build(options);
    for (const Shape& shape : {Shape{1, 8, 6, 6}, {3, 8, 13, 13}, {1, 8, 1, 1}, {1, 8, 6, 6}}) {
      const Tensor x = noise(shape, 3);
      expect_close(engine.run({x})[0], reference.run({x})[0],
                   engine.precision() == Precision::Fp16 ? 5e-3F : 1e-5F);
    }
  }
}

TEST_P(CustomOperators, HaveSeveralInputsAndOutputsWithSymbolicSizes) {
  std::atomic<int> rules_applied = 0;
  OperatorDefinition definition = compare();
  definition.shape_rule = [&, inner = definition.shape_rule](ShapeRule& rule) {
    ++rules_applied;
    inner(rule);
  };
  Network network;
  const NetworkValue a = network.add_input("a", DType::Float32, {"rows", "columns"});
  const NetworkValue b = network.add_input("b", DType::Float32, {"rows", "width"});
  const std::vector<NetworkValue> both = network.add_with_outputs(2, "test.Compare", {a, b}, {}, "both");
  network.add_output("larger", both[0]);
  network.add_output("sums", both[1]);
  network.add_output("second_alone", network.add_with_outputs(2, "test.Compare", {b, a * 2})[1] + 1);
  const Engine engine = network.build(with({definition}));
  const int at_load = rules_applied;

  for (const auto& [rows, columns] : {std::pair<int64_t, int64_t>{1, 1}, {5, 9}, {33, 70}}) {
    const Tensor left = noise({rows, columns}, 1);
    const Tensor right = noise({rows, columns}, 2);
    std::vector<int32_t> larger;
    std::vector<float> sums;
    std::vector<float> others;
    for (int64_t i = 0; i < rows * columns; ++i) {
      const float x = left.values<float>()[i];
      const float y = right.values<float>()[i];
      larger.push_back(x > y ? 1 : 0);
      if (i % columns % 2 != 0) continue;
      sums.push_back(x + y);
      others.push_back(y + 2 * x + 1);
    }
    const std::vector<Tensor> outputs = engine.run({left, right});
    EXPECT_EQ(values_of<int32_t>(outputs[0]), larger);
    EXPECT_EQ(outputs[1].shape(), (Shape{rows, (columns + 1) / 2}));
    EXPECT_EQ(values_of<float>(outputs[1]), sums);
    EXPECT_EQ(values_of<float>(outputs[2]), others);
  }
  EXPECT_EQ(rules_applied, at_load);
  EXPECT_THAT(([&] { engine.run({noise({2, 3}, 1), noise({2, 4}, 1)}); }),
              fails_with(ErrorCode::InvalidArgument, "at both, the columns must be equal, but are 3 and 4"));
}

TEST_P(CustomOperators, TakePrecedenceOverKilnsOwn) {
  OperatorDefinition definition = ramp();
  definition.domain = "com.microsoft";
  definition.cuda_function = std::exchange(definition.name, "Gelu");
  Network network;
  const NetworkValue x = network.add_input("x", DType::Float32, {3, 5});
  network.add_output("custom", network.add("com.microsoft.Gelu", {x}, {{"gain", 2.0F}}));
  network.add_output("plain", plain_ramp(x, 2, 7));
  const auto outputs = network.build(with({definition})).run({noise({3, 5}, 1)});
  expect_close(outputs[0], outputs[1], 1e-5F);
}

TEST_P(CustomOperators, AreNeitherFoldedNorMerged) {
  Network network;
  const NetworkValue w = network.add_weight("w", Tensor::copy(std::array{1.0F, 2.0F}, {2}));
  const NetworkValue x = network.add_input("x", DType::Float32, {2});
  network.add_output("y", network.add("test.Ramp", {w}) * network.add("test.Ramp", {w}) + x);
  const Engine engine = network.build(with({ramp()}));
  const std::vector<LayerInfo> layers = engine.layers();
  EXPECT_EQ(std::ranges::count(layers, "test.Ramp", &LayerInfo::op), 2);
  constexpr std::array kKernels{"callback", "Ramp", "host callback"};
  EXPECT_EQ(layers[0].kernel, kKernels.at(static_cast<size_t>(GetParam())));

  const Tensor tens = Tensor::copy(std::array{10.0F, 20.0F}, {2});
  EXPECT_THAT(values_of<float>(engine.run({tens})[0]), ElementsAre(11, 29));
  EXPECT_THAT(values_of<float>(engine.refit({{"w", tens}}).run({tens})[0]), ElementsAre(110, 461));
}

TEST_P(CustomOperators, APlanNeedsThemRegistered) {
  EngineOptions options = with({ramp()});
  const std::vector<std::byte> plan = ramp_network().build(options).save_bytes();
  options.progress = [](std::string_view stage, int, int) { EXPECT_NE(stage, "Compiling kernels"); };
  const TempFolder empty;
  options.cache_dir = empty / "cache";
  const Engine engine = Engine::load_bytes(plan, options);
  EXPECT_THAT(values_of<float>(engine.run({Tensor::copy(std::array{5.0F, 5.0F}, {2})})[0]), ElementsAre(5, 6));
  EXPECT_THAT([&] { Engine::load_bytes(plan, with({})); },
              fails_with(ErrorCode::Unsupported, "test.Ramp (1 node); to supply one, register it"));
}

TEST_P(Callbacks, AFailureIsTheRunsErrorAndTheNextRunWorks) {
  OperatorDefinition definition = ramp();
  definition.compute = [inner = definition.compute](OperatorCall& call) {
    if (call.inputs[0].values<float>()[0] < 0) throw std::domain_error("a negative input");
    inner(call);
  };
  const Engine engine = ramp_network().build(with({definition}));
  EXPECT_THAT(
      [&] { engine.run({Tensor::copy(std::array{-1.0F}, {1})}); },
      fails_with(ErrorCode::InvalidArgument, "at ramp: the callback of test.Ramp failed: a negative input"));
  // More shapes than a context remembers.
  for (int64_t length = 1; length <= 40; ++length) {
    EXPECT_EQ(engine.run({Tensor(DType::Float32, {length})})[0].values<float>().back(), (length - 1) % 7);
  }
}

TEST_P(Callbacks, LiveAsLongAsAnyEngineAndRunOnlyInRuns) {
  auto calls = std::make_shared<std::atomic<int>>(0);
  const std::weak_ptr<std::atomic<int>> watched = calls;
  const Tensor x = noise({1, 8, 2, 2}, 1);
  std::optional<Engine> refitted;
  {
    OperatorDefinition definition = ramp();
    definition.compute = [counter = std::move(calls), inner = definition.compute](OperatorCall& call) {
      ++*counter;
      inner(call);
    };
    refitted = ramps_among_layers(true).build(with({definition})).refit({{"v", noise({3, 24, 1, 1}, 5)}});
  }
  ASSERT_FALSE(watched.expired());
  EXPECT_EQ(*watched.lock(), 0);
  refitted->run({x});
  EXPECT_EQ(*watched.lock(), 4);
  refitted.reset();
  EXPECT_TRUE(watched.expired());
}

INSTANTIATE_TEST_SUITE_P(Cpu, CustomOperators, ::testing::Values(Place::Cpu));
INSTANTIATE_TEST_SUITE_P(Gpu, CustomOperators, ::testing::Values(Place::GpuKernel, Place::GpuCallback));
INSTANTIATE_TEST_SUITE_P(Cpu, Callbacks, ::testing::Values(Place::Cpu));
INSTANTIATE_TEST_SUITE_P(Gpu, Callbacks, ::testing::Values(Place::GpuCallback));

Engine build_on_cpu(const OperatorDefinition& definition, const std::vector<std::string>& targets = {}) {
  return ramp_network().build({.device = {DeviceKind::Cpu},
                               .targets = targets,
                               .warmup_runs = 1,
                               .custom_operators = {CustomOperator(definition)}});
}

TEST(CustomSource, RunsOnlyOnAGpuButAPlanCanBeBuiltAnywhere) {
  OperatorDefinition definition = ramp();
  definition.compute = nullptr;
  const auto is_refused = fails_with(ErrorCode::Unsupported, "test.Ramp of node 'ramp' has only CUDA source");
  EXPECT_THAT([&] { build_on_cpu(definition); }, is_refused);

  const Engine engine = build_on_cpu(definition, {"sm_75", "sm_90"});
  EXPECT_THAT([&] { engine.run({noise({1}, 1)}); }, is_refused);
  const std::vector<std::byte> plan = engine.save_bytes();
  EXPECT_THAT(std::string(reinterpret_cast<const char*>(plan.data()), plan.size()),
              AllOf(HasSubstr("kernels sm_75"), HasSubstr("kernels sm_90"), HasSubstr(".text.Ramp")));
}

TEST(CustomSource, APlanMayMixKernelsAndHostCallbacks) {
  OperatorDefinition on_host = ramp();
  on_host.cuda_source.clear();
  Network network;
  const NetworkValue x = network.add_input("x", DType::Float32, {"rows", 5});
  network.add_output("y", network.add_with_outputs(2, "test.Compare", {x, network.add("test.Ramp", {x})})[1]);
  const Engine engine =
      network.build({.device = {DeviceKind::Cpu},
                     .targets = {"sm_86"},
                     .custom_operators = {CustomOperator(on_host), CustomOperator(compare())}});
  const std::vector<std::byte> plan = engine.save_bytes();
  EXPECT_THAT(std::string(reinterpret_cast<const char*>(plan.data()), plan.size()), HasSubstr(".text.compare"));
}

TEST(CustomSource, ItsFaultsAreTheUsers) {
  const auto compiling = [](const std::string& source) {
    OperatorDefinition definition = ramp();
    definition.cuda_source = source;
    return [=] { build_on_cpu(definition, {"sm_86"}); };
  };
  const auto says = [](const std::string& text) {
    return AllOf(fails_with(ErrorCode::InvalidArgument, text),
                 ThrowsMessage<Error>(HasSubstr("test.Ramp of node 'ramp'")));
  };
  const std::string start = "extern \"C\" __global__ void ";
  const std::string parameters = "(const float* x, float* y, int count, float gain, int period)";
  EXPECT_THAT(compiling(start + "Ramp" + parameters + " {\n oops; }"), says("Ramp.cu(2): error"));
  EXPECT_THAT(compiling(start + "Other" + parameters + " {}"), says("\"Ramp\" is undefined"));
  EXPECT_THAT(compiling("__global__ void Ramp" + parameters + " {}"), says("must be extern \"C\" __global__"));
  for (const char* wrong :
       {"(float* x, float* y) {}", "(float* x, float* y, int count, int gain, int period) {}"}) {
    EXPECT_THAT(
        compiling(start + "Ramp" + wrong),
        says("Ramp must take (float* input0, float* output0, int or long long, float, int or long long)"));
  }
}

TEST(ShapeRules, AFaultNamesTheNode) {
  const auto expect_fault = [](const std::function<void(ShapeRule&)>& rule, const std::string& text) {
    OperatorDefinition definition = ramp();
    definition.shape_rule = rule;
    const auto build = [&] { build_on_cpu(definition); };
    EXPECT_THAT(build, fails_with(ErrorCode::InvalidModel, text));
    EXPECT_THAT(build, ThrowsMessage<Error>(HasSubstr("node 'ramp' (Ramp)")));
  };
  expect_fault([](ShapeRule&) {}, "did not set output 0");
  expect_fault([](ShapeRule& rule) { rule.set_output(1, rule.inputs()[0]); }, "there is no output 1");
  expect_fault([](ShapeRule& rule) { rule.set_output(0, {DType::Float32, {-2}}); },
               "must be at least 0, but is -2");
  expect_fault([](ShapeRule& rule) { rule.attributes().get<float>("gain"); }, "attribute 'gain' is missing");
  expect_fault([](ShapeRule& rule) { rule.require_at_least(2, 3, "the depth"); },
               "the depth must be at least 3");
  expect_fault([](ShapeRule& rule) { rule.set_launch({1, 1}, {64, 32}); }, "64x32x1");
  expect_fault([](ShapeRule& rule) { rule.inputs()[0].shape[0] / 0; }, "zero");
  expect_fault([](ShapeRule&) { throw std::runtime_error(std::string(5000, 'x')); }, "failed: xxx");
}

TEST(ShapeRules, SeeEachKindOfAttributeAndCombineSizes) {
  OperatorDefinition definition = ramp();
  definition.shape_rule = [](ShapeRule& rule) {
    const Attributes& attributes = rule.attributes();
    EXPECT_EQ(rule.node_name(), "ramp");
    EXPECT_EQ(attributes.get<std::string>("mode"), "wide");
    EXPECT_EQ(attributes.get<Shape>("sizes"), (Shape{2, 3}));
    EXPECT_THAT(attributes.get<std::vector<float>>("levels"), ElementsAre(0.5F));
    EXPECT_THAT(values_of<float>(attributes.get<Tensor>("table")), ElementsAre(4, 5));
    ASSERT_EQ(rule.inputs().size(), 1U);
    const SymbolicSize n = rule.inputs()[0].shape[0];
    EXPECT_EQ(n.fixed(), std::nullopt);
    EXPECT_EQ((n * 2 - n - n + 3).fixed(), 3);
    rule.set_output(0, {DType::UInt8, {min(n, 4), max(n, 4), n / 2, 20 / n}});
  };
  definition.compute = [](OperatorCall& call) {
    std::ranges::fill(call.outputs[0].mutable_values<uint8_t>(), 1);
  };
  Network network;
  const Attributes attributes{{"mode", "wide"},
                              {"sizes", Shape{2, 3}},
                              {"levels", std::vector{0.5F}},
                              {"table", Tensor::copy(std::array{4.0F, 5.0F}, {2})}};
  network.add_output(
      "y", network.add("test.Ramp", {network.add_input("x", DType::Float32, {"n"}), {}}, attributes, "ramp"));
  const Engine engine =
      network.build({.device = {DeviceKind::Cpu}, .custom_operators = {CustomOperator(definition)}});
  EXPECT_EQ(engine.run({noise({7}, 1)})[0].shape(), (Shape{4, 7, 3, 2}));
  EXPECT_EQ(engine.run({noise({1}, 1)})[0].shape(), (Shape{1, 4, 0, 20}));
}

TEST(Registration, RefusesWhatIsIncompleteOrRepeated) {
  const auto creating = [](const OperatorDefinition& definition) {
    return [=] { return CustomOperator(definition); };
  };
  constexpr ErrorCode kInvalid = ErrorCode::InvalidArgument;
  const OperatorDefinition whole = ramp();
  EXPECT_THAT(creating({.shape_rule = whole.shape_rule, .compute = whole.compute}),
              fails_with(kInvalid, "a name"));
  EXPECT_THAT(creating({.name = "A", .compute = whole.compute}), fails_with(kInvalid, "a shape rule"));
  EXPECT_THAT(creating({.name = "A", .shape_rule = whole.shape_rule}),
              fails_with(kInvalid, "a CPU callback or both"));
  EXPECT_THAT(creating({.name = "A B", .shape_rule = whole.shape_rule, .cuda_source = " "}),
              fails_with(kInvalid, "C identifier"));
  EXPECT_THAT(
      ([&] { ramp_network().build({.custom_operators = {CustomOperator(whole), CustomOperator(whole)}}); }),
      fails_with(kInvalid, "test.Ramp is registered twice"));
}

}  // namespace
}  // namespace kiln::testing
