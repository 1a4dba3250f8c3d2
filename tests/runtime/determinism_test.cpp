#include <xmmintrin.h>

#include "runtime/requests.h"

namespace kiln {
namespace {

std::string_view bytes_in(const Tensor& tensor) {
  return {static_cast<const char*>(tensor.data()), tensor.byte_size()};
}

class Deterministic : public OnEachDevice {};

TEST_P(Deterministic, UpdatesOfOneElementAreAppliedInOrder) {
  using onnx::testing::text_attribute;
  Model model = Model().input("data", {5, 8}).input("rows", {"n", 1}, DType::I64).input("updates", {"n", 8});
  for (const std::string kind : {"none", "add"})
    model.node("ScatterND", {"data", "rows", "updates"}, {kind}, text_attribute("reduction", kind))
        .output(kind);
  const auto engine =
      load(model, {.shapes = {{"rows", {3000, 1}}, {"updates", {3000, 8}}}, .deterministic = true});

  for (const int64_t count : {3000, 2001}) {
    const std::array inputs{random_tensor(DType::F32, {5, 8}, 1), random_tensor(DType::I64, {count, 1}, 2),
                            random_tensor(DType::F32, {count, 8}, 3)};
    const std::vector<Tensor> expected = evaluate(model.import().output_values(), inputs, {count});
    const std::vector<Tensor> actual = engine->run(
        std::array{named("data", inputs[0]), named("rows", inputs[1]), named("updates", inputs[2])});
    for (size_t i = 0; i < expected.size(); ++i) EXPECT_TRUE(bytes_in(actual[i]) == bytes_in(expected[i])) << i;
  }
}

TEST_P(Deterministic, NeitherABuildNorAnEarlierRunLeavesATrace) {
  const Model model = small_network(1);
  const EngineOptions options{.optimization_level = 2, .shapes = {{"x", {2, 3, 40, 6}}}, .deterministic = true};
  const auto first = load(model, options), second = load(model, options);
  for (const KernelChoice& kernel : first->executable().report().kernels)
    EXPECT_FALSE(kernel.microseconds) << kernel.name << " was timed";

  const Tensor nans =
      Tensor::from_reals(DType::F32, {5, 3, 64, 6}, std::vector<double>(size_t{5} * 3 * 64 * 6, NAN));
  for (const Tensor& x : {input(2, 40), input(3, 10)}) {
    second->run(std::array{named("x", nans)});
    const std::array inputs{named("x", x)};
    EXPECT_TRUE(bytes_in(first->run(inputs)[0]) == bytes_in(second->run(inputs)[0]));
  }
}

TEST_P(Deterministic, TheCallersFloatModeIsIgnoredAndKept) {
  const auto engine = load(Model().input("x", {100'000}).node("Add", {"x", "x"}, {"y"}).output("y"));
  const auto filled = [](double value) {
    return Tensor::from_reals(DType::F32, {100'000}, std::vector(100'000, value));
  };
  const Tensor denormals = filled(0x1p-140);

  _MM_SET_FLUSH_ZERO_MODE(_MM_FLUSH_ZERO_ON);
  const Tensor sums = engine->run(std::array{named("x", denormals)})[0];
  EXPECT_EQ(_MM_GET_FLUSH_ZERO_MODE(), _MM_FLUSH_ZERO_ON);
  _MM_SET_FLUSH_ZERO_MODE(_MM_FLUSH_ZERO_OFF);
  EXPECT_TRUE(bytes_in(sums) == bytes_in(filled(0x1p-139)));
}

TEST_P(Deterministic, RandomOperatorsAreRefused) {
  const Model model = Model().input("x", {4}).node("RandomUniformLike", {"x"}, {"noise"}).output("noise");
  expect_error([&] { load(model, {.deterministic = true}); }, kInvalid, {"noise", "random numbers"});
}

TEST_P(Deterministic, RequestsAreNotBatched) {
  const auto engine = load(small_network(1), {.deterministic = true});
  expect_error([&] { Queue(engine, {.max_batch_size = 2}); }, kInvalid, {"deterministic", "batch size of 1"});
  Queue queue(engine, {.max_batch_size = 1});
  const Pending request(queue, input(1, 6));
  EXPECT_TRUE(bytes_in(request.get()[0]) == bytes_in(engine->run(std::array{named("x", request.input())})[0]));
}

KILN_ON_EACH_DEVICE(Deterministic);

}  // namespace
}  // namespace kiln
