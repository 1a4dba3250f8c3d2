#include "runtime/engine.h"

#include <nlohmann/json.hpp>
#include <thread>

#include "runtime/on_each_device.h"
#include "runtime/reports.h"

namespace kiln {
namespace {

using onnx::testing::Names;

std::shared_ptr<const Engine> load(const Model& model, EngineOptions options = {}) {
  options.device = DeviceKind::Cpu;
  const std::string bytes = model.bytes();
  return Engine::load_bytes(std::as_bytes(std::span(bytes)), options);
}

Model sum() {
  return Model().input("a", {"n", 2}).input("b", {"n", 2}).node("Add", {"a", "b"}, {"y"}).output("y");
}

/// Needs 3 channels, and 5 rows or more.
Model convolution() {
  Model model = Model().input("x", {"batch", "channels", "rows", 5}).reals("w", {2, 3, 5, 5});
  return model.node("Conv", {"x", "w"}, {"c"}).node("Relu", {"c"}, {"y"}).output("y");
}

Tensor filled(const Extents& shape, double value, DType dtype = DType::F32) {
  return Tensor::from_reals(dtype, shape, std::vector(element_count(shape), value));
}

class Binding : public ::testing::Test {
 protected:
  void expect_refusal(const std::vector<NamedInput>& inputs, const Names& phrases) const {
    expect_error([&] { engine->run(inputs); }, ErrorCode::InvalidArgument, phrases);
  }

  const std::shared_ptr<const Engine> engine = load(sum());
  const Tensor ones = filled({3, 2}, 1);
  const NamedInput a = named("a", ones);
  NamedInput b = named("b", ones);
};

TEST_F(Binding, TakesInputsByNameOrPosition) {
  const auto difference =
      load(Model().input("a", {1}).input("b", {1}).node("Sub", {"a", "b"}, {"y"}).output("y"));
  const Tensor five = filled({1}, 5), two = filled({1}, 2);
  EXPECT_EQ(difference->run(std::array{named("b", two), named("a", five)})[0].to_reals()[0], 3);
  EXPECT_EQ(difference->run(std::array{named("", two), named("", five)})[0].to_reals()[0], -3);
}

TEST_F(Binding, NamesAWrongSetOfInputs) {
  expect_refusal({a, named("c", ones)}, {"unknown input 'c'", "'a', 'b'"});
  expect_refusal({a}, {"'b'", "missing"});
  expect_refusal({a, b, a}, {"'a'", "twice"});
  expect_refusal({a, b, named("", ones)}, {"too many", "'a', 'b'"});
}

TEST_F(Binding, GivesTheExpectedAndTheGivenType) {
  expect_refusal({a, named("b", filled({3, 2}, 1, DType::I32))}, {"'b'", "float32", "int32"});
  expect_refusal({a, named("b", filled({6}, 1))}, {"'b'", "rank 2", "[n, 2]", "[6]"});
  expect_refusal({a, named("b", filled({3, 1}, 1))}, {"'b'", "[n, 2]", "[3, 1]"});
}

TEST_F(Binding, ChecksDynamicSizes) {
  expect_refusal({a, named("b", filled({1, 2}, 1))}, {"'n' is 3", "input 'a'", "but 1", "input 'b'"});
  for (const int64_t size : {int64_t{0}, int64_t{-1}, Dim::kLargestSymbol + 1}) {
    b.shape[0] = size;
    expect_refusal({a, b}, {"'n'", fmt::format("from 1 to 2147483647, but is {}", size)});
  }
}

TEST_F(Binding, ChecksTheMemory) {
  expect_refusal({a, {"b", b.dtype, b.shape, b.data, 20}}, {"'b' has 20 bytes", "6 elements"});
  expect_refusal({a, {"b", b.dtype, b.shape, nullptr, 24}}, {"'b'", "null"});
  expect_refusal({a, {"b", b.dtype, b.shape, static_cast<char*>(b.data) + 1, 24}}, {"'b'", "aligned"});
}

TEST(Runtime, AFailedGuardNamesTheNodeAndLeavesTheEngineUsable) {
  const auto engine = load(convolution());
  const Tensor gray = filled({1, 1, 5, 5}, 1), colour = filled({2, 3, 6, 5}, 1);
  expect_error([&] { engine->run(std::array{named("x", gray)}); }, ErrorCode::InvalidArgument,
               {"cannot take this input shape", "Conv"});
  EXPECT_EQ(engine->run(std::array{named("x", colour)})[0].to_reals(), std::vector<double>(8, 75));
}

TEST(Runtime, AnInputsValuesMayDecideAShape) {
  Model model = Model().input("x", {2, 3}).input("shape", {2}, DType::I64);
  const auto engine = load(model.node("Reshape", {"x", "shape"}, {"y"}).output("y"));
  const Tensor x = filled({2, 3}, 1);
  const auto reshape = [&](const Extents& shape) {
    const Tensor values = Tensor::from_integers(DType::I64, {2}, shape);
    return engine->run(std::array{named("x", x), named("shape", values)})[0].shape();
  };
  EXPECT_EQ(reshape({3, 2}), (Extents{3, 2}));
  EXPECT_EQ(reshape({6, 1}), (Extents{6, 1}));
  expect_error([&] { reshape({4, 2}); }, ErrorCode::InvalidArgument, {"Reshape"});
  expect_error([&] { reshape({1, INT64_MAX}); }, ErrorCode::InvalidArgument, {"shape[1]", "at most"});
}

TEST(Runtime, GuessesAnOptShapeThatPassesTheGuards) {
  EXPECT_EQ(load(convolution())->opt(), (Bindings{1, 3, 224}));
}

TEST(Runtime, LoadsThoughNoGuessIsValid) {
  Model model = Model().input("x", {"n"}).integers("shape", {-1, 7}).node("Reshape", {"x", "shape"}, {"y"});
  const Tensor x = filled({21}, 1);
  EXPECT_EQ(load(model.output("y"))->run(std::array{named("x", x)})[0].shape(), (Extents{3, 7}));
}

TEST(Runtime, ChecksTheGivenOptShape) {
  EXPECT_EQ(load(convolution(), {.shapes = {{"x", {4, 3, 9, 5}}}})->opt(), (Bindings{4, 3, 9}));
  const auto expect_refusal = [](const NamedShape& shape, const std::string& phrase) {
    expect_error([&] { load(convolution(), {.shapes = {shape}}); }, ErrorCode::InvalidArgument, {phrase});
  };
  expect_refusal({"z", {1, 3, 9, 5}}, "unknown input 'z'");
  expect_refusal({"x", {1, 3, 9}}, "rank 4");
  expect_refusal({"x", {1, 3, 2, 5}}, "Conv");
}

TEST(Runtime, NamesAnOptionThatIsOutOfRange) {
  const auto expect_refusal = [](const EngineOptions& options, const std::string& name) {
    expect_error([&] { validate(options); }, ErrorCode::InvalidArgument, {name});
  };
  expect_refusal({.device = static_cast<DeviceKind>(3)}, "device");
  expect_refusal({.device_index = -1}, "device_index");
  expect_refusal({.precision = static_cast<Precision>(5)}, "precision");
  expect_refusal({.threads = -1}, "threads");
  expect_refusal({.optimization_level = 3}, "optimization_level");
}

TEST(Runtime, OnlyAutoFallsBackFromAMissingGpu) {
  constexpr int kAbsent = 1000;
  const DeviceInfo chosen = choose_device(DeviceKind::Auto, kAbsent).info;
  EXPECT_EQ(chosen.text(), "cpu");
  ASSERT_NE(chosen.reason, "");
  expect_error([] { choose_device(DeviceKind::Cuda, kAbsent); }, ErrorCode::Device, {chosen.reason});
  expect_error([] { Engine::load("absent.onnx", {.device = DeviceKind::Cuda, .device_index = kAbsent}); },
               ErrorCode::File, {"absent.onnx"});
}

TEST(Runtime, ManyThreadsShareOneEngine) {
  const auto engine = load(sum());
  std::vector<std::jthread> threads;
  for (int id = 0; id < 16; ++id) {
    threads.emplace_back([&engine, id] {
      for (int rows = 1; rows <= 50; ++rows) {
        const Tensor a = filled({rows + id, 2}, id), b = filled(a.shape(), rows);
        EXPECT_EQ(engine->run(std::array{named("a", a), named("b", b)})[0].to_reals(),
                  std::vector<double>(a.size(), id + rows));
      }
    });
  }
}

TEST(Runtime, AFullPoolLendsTheContextThatComesBack) {
  const auto engine = load(sum());
  ContextPool pool(engine->signature(), engine->executable(), 1);
  ContextPool::Loan loan = pool.borrow();
  const Context* only = loan.get();
  const std::jthread waiter([&] { EXPECT_EQ(pool.borrow().get(), only); });
  loan.reset();
}

TEST(Runtime, BenchmarkFillsEveryTime) {
  const Tensor x = filled({3, 2}, 1);
  std::vector<double> times(3, -1);
  load(sum())->benchmark(std::array{named("a", x), named("b", x)}, 2, times);
  EXPECT_THAT(times, ::testing::Each(::testing::Ge(0)));
}

TEST(Runtime, InspectListsPortsAndFusedLayers) {
  const auto report = nlohmann::json::parse(inspect_json(*load(convolution())));
  EXPECT_EQ(report["device"], "cpu");
  EXPECT_EQ(report["precision"], "fp32");
  EXPECT_EQ(report["inputs"][0]["shape"].dump(), R"(["batch","channels","rows",5])");
  EXPECT_EQ(report["outputs"][0]["opt_shape"].dump(), "[1,2,220,1]");
  std::map<std::string, std::string> fused;
  for (const auto& layer : report["layers"]) fused[layer["op"]] = layer["fused"];
  fused.erase("copy");
  EXPECT_THAT(fused, ::testing::ElementsAre(::testing::Pair("conv", "relu(x0)")));
}

TEST(Runtime, InspectReplacesInvalidUtf8) {
  const auto engine = load(Model().input("x\xFF", {1}).node("Relu", {"x\xFF"}, {"y"}).output("y"));
  EXPECT_EQ(nlohmann::json::parse(inspect_json(*engine))["inputs"][0]["name"], "x\uFFFD");
}

}  // namespace
}  // namespace kiln
