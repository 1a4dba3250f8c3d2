#include <cmath>

#include "onnx/network.h"
#include "runtime/refit.h"
#include "support/fails_with.h"
#include "train/export_onnx.h"
#include "train/file_fixtures.h"
#include "train/onnx_layer.h"
#include "train/operation.h"
#include "train/optimizer.h"
#include "train/tape.h"

namespace kiln::train::file_tests {
namespace {

using ::testing::ElementsAre;
using ::testing::UnorderedElementsAre;

Export export_of(UserFunction function, const NamedVariables& weights = {}) {
  return {std::move(function),
          {{"x", noise({2, 2, 5, 5}, 1), {"N", "", "H", "W"}}},
          {"y"},
          weights,
          {{"task", "test"}}};
}

Bytes exported(const SmallNet& net) {
  net.set_training(false);
  return export_onnx(export_of(std::cref(net), net.named()));
}

std::shared_ptr<const Engine> engine_for(const Bytes& model) {
  return Engine::load_bytes(model.data, {.device = DeviceKind::Cpu});
}

NamedInput as_input(const std::string& name, const Tensor& tensor) {
  return {name, tensor.dtype(), tensor.shape(), tensor.data(), tensor.byte_size()};
}

Tensor run_on(const Engine& engine, const Variable& x) {
  const Tensor elements = x.read();
  return engine.run(std::array{as_input("", elements)})[0];
}

std::vector<std::string> names_of(const Layer& layer, bool parameters) {
  std::vector<std::string> names;
  for (const LayerTensor& each : layer.tensors()) {
    if (each.is_parameter == parameters) names.push_back(each.name);
  }
  return names;
}

void fit(const UserFunction& model, const NamedVariables& named, int steps) {
  Optimizer optimizer(trainable(named), {.learning_rate = 0.1, .momentum = 0.9});
  for (int step = 0; step < steps; ++step) {
    optimizer.zero_grad();
    backward(call("mse", {model({noise({3 + step % 2, 2, 6, 4}, step)})[0], noise({3 + step % 2, 3}, 9)}, {0}));
    optimizer.step();
  }
}

onnx::Network network_with_input() {
  onnx::Network network;
  network.add_input("x", DType::F32, {{0, "batch size"}, {4}});
  return network;
}

TEST(Exports, AnEngineGivesTheSameOutputsAtAnySize) {
  const SmallNet net;
  fit(std::cref(net), net.named(), 2);
  const auto engine = engine_for(exported(net));
  EXPECT_EQ(to_text(engine->signature().inputs[0].shape), "[N, 2, H, W]");
  EXPECT_EQ(engine->metadata().at("task"), "test");
  for (const Extents& shape : {Extents{1, 2, 3, 9}, {5, 2, 8, 1}}) {
    const Variable x = noise(shape, 4);
    EXPECT_LT(relative_error(run_on(*engine, x), net({x})[0].read()), 1e-5);
  }
}

TEST(Exports, TrainingModeIsRefusedAndChangesNothing) {
  const SmallNet net;
  const Export model = export_of(std::cref(net), net.named());
  EXPECT_THAT([&] { export_onnx(model); }, AllOf(refused("changes 'norm."), refused("evaluation mode")));
  EXPECT_THAT(reals_of(net.norm->tensors()[2].variable), ::testing::Each(0));
  net.norm->set_training(false);
  EXPECT_THAT([&] { export_onnx(model); }, refused("draws random numbers"));
}

TEST(Exports, ASizeThatWasReadAsANumberCannotBeDynamic) {
  Export model = export_of([](const Variables& x) {
    return Variables{call("matmul", {call("reshape", x, {50, x[0].shape()[0]}), noise({2, 3}, 1)})};
  });
  model.inputs[0].dim_names = {"N", "", "", ""};
  EXPECT_THAT([&] { export_onnx(model); }, refused("the size 'N' cannot be dynamic"));
  model.inputs[0].dim_names = {};
  EXPECT_EQ(engine_for(export_onnx(model))->weights().at(0).name, "tensor_0");
}

TEST(Exports, ASizeThatBecameAConstantCannotBeDynamic) {
  Export model = export_of([](const Variables& x) {
    const auto height = static_cast<double>(x[0].shape()[2]);
    return Variables{call("leaky_relu", x, {}, {1 / height})};
  });
  EXPECT_THAT([&] { export_onnx(model); }, refused("the size 'H' cannot be dynamic"));
  model.inputs[0].dim_names = {"N", "", "", "W"};
  EXPECT_EQ(to_text(engine_for(export_onnx(model))->signature().outputs[0].shape), "[N, 2, 5, W]");
}

TEST(Exports, ASizeThatBecameNaNCannotBeDynamic) {
  const Export model = export_of([](const Variables& x) {
    return Variables{call("leaky_relu", x, {}, {x[0].shape()[2] == 5 ? NAN : 1.0})};
  });
  EXPECT_THAT([&] { export_onnx(model); }, refused("the size 'H' cannot be dynamic"));
}

TEST(Exports, AFunctionMayDifferOnEachCallOrRejectOtherSizes) {
  int calls = 0;
  EXPECT_NO_THROW(export_onnx(
      export_of([&](const Variables& x) { return Variables{call("add", {x[0], noise({1}, ++calls)})}; })));
  EXPECT_NO_THROW(export_onnx(export_of([](const Variables& x) {
    if (x[0].shape()[2] > 5) fail(ErrorCode::InvalidArgument, "too high");
    return Variables{call("relu", x)};
  })));
}

TEST(Exports, ASliceMayReachPastTheExample) {
  const std::vector<Extents> bounds{{0, 7, 1},          {-7, INT64_MAX, 1}, {7, INT64_MAX, 1}, {5, 8, 2},
                                    {INT64_MIN, -7, 1}, {0, -5, 1},         {3, -3, 1},        {1, 8, 3}};
  for (const Extents& bound : bounds) {
    const auto part = [&](const Variables& x) {
      return Variables{call("slice", x, {3, bound[0], bound[1], bound[2]})};
    };
    const auto engine = engine_for(export_onnx(export_of(part)));
    for (const int64_t width : {2, 5, 6, 11}) {
      SCOPED_TRACE(fmt::format("{} of {}", to_text(bound), width));
      const Variable x = noise({1, 2, 1, width}, 4);
      EXPECT_EQ(run_on(*engine, x).to_reals(), reals_of(part({x})[0]));
    }
  }
}

TEST(Exports, ADynamicSizeMayBeScaledByAFraction) {
  const auto by = [](double factor) {
    return [=](const Variables& x) { return Variables{call("upsample_linear", x, {0}, {factor, factor})}; };
  };
  const Variable x = noise({1, 2, 7, 10}, 4);
  for (const auto& [factor, shape] : {std::pair(0.5, Extents{1, 2, 3, 5}), {1.25, {1, 2, 8, 12}}}) {
    const Tensor y = run_on(*engine_for(export_onnx(export_of(by(factor)))), x);
    ASSERT_EQ(y.shape(), shape);
    EXPECT_LT(relative_error(y, by(factor)({x})[0].read()), 1e-5);
  }
  EXPECT_THAT([&] { export_onnx(export_of(by(0.7))); }, refused("a multiple of 1/256, not 0.7"));
}

TEST(Exports, BadNamesAreRefused) {
  const Variable weight = noise({5}, 1);
  const auto with = [&](const std::function<void(Export&)>& change) {
    Export model = export_of([=](const Variables& x) { return Variables{call("add", {x[0], weight})}; });
    model.inputs[0].dim_names = {};
    change(model);
    return [model] { export_onnx(model); };
  };
  EXPECT_THAT(with([](Export& e) { e.output_names = {"x"}; }), refused("an output cannot be named 'x'"));
  EXPECT_THAT(with([&](Export& e) { e.weights = {{"y", weight}}; }), refused("a weight cannot be named 'y'"));
  EXPECT_THAT(with([](Export& e) { e.inputs[0].name = ""; }), refused("an input has no name"));
  EXPECT_THAT(with([](Export& e) { e.output_names = {"y", "z"}; }), refused("gave 1 results"));
  EXPECT_THAT(with([](Export& e) { e.inputs[0].dim_names = {"N"}; }), refused("has 4 axes, but 1 names"));
  EXPECT_THAT(with([](Export& e) { e.inputs[0].dim_names = {"a b", "", "", ""}; }), refused("named 'a b'"));
  EXPECT_THAT(with([](Export& e) { e.inputs[0].dim_names = {"N", "", "N", ""}; }),
              refused("'N' is 5 on axis 2"));
  EXPECT_THAT(with([](Export& e) { e.inputs.clear(); }), refused("at least one input"));
}

TEST(OnnxLayers, TrainAsTheLayersThatWereExported) {
  const SmallNet net;
  const OnnxLayer layer(exported(net), {"model"});
  EXPECT_THAT(names_of(layer, true), UnorderedElementsAre("conv.weight", "conv.bias", "norm.weight",
                                                          "norm.bias", "head.weight", "head.bias"));
  EXPECT_THAT(names_of(layer, false), ElementsAre("norm.running_mean", "norm.running_var"));

  net.norm->set_training(true);
  fit(std::cref(net), net.named(), 3);
  fit([&](const Variables& x) { return layer.forward(x); }, named_tensors(layer), 3);
  const NamedVariables expected = net.named();
  for (const auto& [name, variable] : named_tensors(layer)) {
    const Variable& same = std::ranges::find(expected, name, &NamedVariable::name)->variable;
    EXPECT_LT(relative_error(variable.read(), same.read()), 1e-5) << name;
  }
}

TEST(OnnxLayers, AFineTunedOneRefitsARunningEngine) {
  const Bytes original = exported(SmallNet());
  const auto engine = engine_for(original);
  OnnxLayer layer(original, {"model"});
  const UserFunction model = [&](const Variables& x) { return layer.forward(x); };
  fit(model, named_tensors(layer), 4);
  layer.set_training(false);
  const Variable x = noise({2, 2, 7, 3}, 8);
  const Tensor expected = model({x})[0].read();
  EXPECT_GT(relative_error(run_on(*engine, x), expected), 0.05);

  std::vector<Tensor> elements;
  std::vector<NamedInput> weights;
  for (const auto& [name, variable] : named_tensors(layer))
    weights.push_back(as_input(name, elements.emplace_back(variable.read())));
  EXPECT_LT(relative_error(run_on(*Engine::load(refitted(*engine, weights)), x), expected), 1e-5);

  const Source again = Source::open(export_onnx(export_of(model, named_tensors(layer))).data, {});
  EXPECT_LT(relative_error(run_on(*Engine::load(refitted(*engine, again)), x), expected), 1e-5);
}

TEST(OnnxLayers, CanBeCut) {
  const SmallNet net;
  const Bytes model = exported(net);
  OnnxLayer body(model, {"model"}, {.without_head = true});
  body.set_training(false);
  EXPECT_EQ(to_text(body.signature().outputs.at(0).shape), "[N, 4]");
  EXPECT_EQ(names_of(body, true).size(), 4);
  const Variable x = noise({3, 2, 4, 4}, 2);
  EXPECT_LT(relative_error(net.head->forward(body.forward({x}))[0].read(), net({x})[0].read()), 1e-6);

  const OnnxLayer stem(model, {"model"}, {{"Conv_0"}});
  EXPECT_THAT(names_of(stem, true), ElementsAre("conv.weight", "conv.bias"));
  EXPECT_LT(relative_error(stem.forward({x})[0].read(), net.conv->forward({x})[0].read()), 1e-6);
  EXPECT_THAT([&] { OnnxLayer(model, {"model"}, {{"absent"}}); }, refused("a tensor named 'absent'"));
  EXPECT_THAT([&] { OnnxLayer(model, {"model"}, {{"Conv_0"}, true}); }, refused("not both"));
}

TEST(OnnxLayers, CheckTheirInputs) {
  const OnnxLayer layer(exported(SmallNet()), {"model"});
  EXPECT_THAT([&] { layer.forward({}); }, refused("has 1 inputs, but is given 0"));
  EXPECT_THAT([&] { layer.forward({noise({1, 3, 4, 4}, 1)}); }, refused("must have shape [N, 2, H, W]"));
  EXPECT_THAT([&] { layer.forward({noise({1, 2, 4, 4}, 1, DType::F64)}); }, refused("must be float32"));
}

TEST(OnnxLayers, TellWeightsFromConstants) {
  onnx::Network network = network_with_input();
  for (const char* name : {"mean", "gain", "/head/Constant_output_0"})
    network.add_weight(name, random_tensor(DType::F32, {4}, 1));
  network.add_weight("mask", Tensor::from_reals(DType::F32, {4}, {0, 0, 0, -INFINITY}));
  network.add_weight("half", Tensor::from_reals(DType::F32, {}, {0.5}));
  network.add_node({.op = "Identity", .inputs = {"gain"}, .outputs = {"bias"}});
  std::string last = "x";
  for (const auto& [op, operand] : {std::pair("Sub", "mean"),
                                    {"Mul", "gain"},
                                    {"Add", "bias"},
                                    {"Mul", "half"},
                                    {"Add", "/head/Constant_output_0"},
                                    {"Add", "mask"}}) {
    network.add_node({.op = op, .inputs = {last, operand}, .outputs = {last + "'"}});
    last += "'";
  }
  network.add_node({.op = "Softmax", .inputs = {last}, .outputs = {"y"}});
  network.add_node({.op = "Shape", .inputs = {"x"}, .outputs = {"sizes"}});
  network.add_output("y");
  network.add_output("sizes");

  const OnnxLayer layer(network.model(), {"model"});
  EXPECT_THAT(names_of(layer, true), ElementsAre("gain", "bias"));
  EXPECT_THAT(names_of(layer, false), ElementsAre());
  const Variable x = noise({3, 4}, 2);
  const Variables outputs = layer.forward({x});
  EXPECT_LT(relative_error(outputs[0].read(), run_on(*engine_for(network.model()), x)), 1e-6);
  EXPECT_THAT(reals_of(outputs[1]), ElementsAre(3, 4));
}

TEST(OnnxLayers, WorkOnTheHostMustBeCutOff) {
  onnx::Network network = network_with_input();
  network.add_node({.op = "Relu", .inputs = {"x"}, .outputs = {"scores"}});
  network.add_node({.name = "pick", .op = "NonZero", .inputs = {"scores"}, .outputs = {"y"}});
  network.add_output("y");
  const Bytes model = network.model();
  EXPECT_THAT([&] { OnnxLayer(model, {"model"}); },
              fails_with(ErrorCode::Unsupported, "node 'pick' has control flow"));
  EXPECT_THAT([&] { OnnxLayer(model, {"model"}, {.without_head = true}); }, refused("no MatMul, Gemm or Conv"));
  EXPECT_EQ(OnnxLayer(model, {"model"}, {{"scores"}}).forward({noise({2, 4}, 1)})[0].shape(), (Extents{2, 4}));
}

TEST(OnnxLayers, AQuantisedModelIsRefused) {
  onnx::Network network = network_with_input();
  network.add_weight("scale", Tensor::from_reals(DType::F32, {}, {0.5}));
  network.add_node({.op = "QuantizeLinear", .inputs = {"x", "scale"}, .outputs = {"y"}});
  network.add_output("y");
  EXPECT_THAT([&] { OnnxLayer(network.model(), {"model"}); },
              fails_with(ErrorCode::Unsupported, "it is quantised"));
}

}  // namespace
}  // namespace kiln::train::file_tests
