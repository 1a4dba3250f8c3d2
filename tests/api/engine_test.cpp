#include <atomic>
#include <fstream>
#include <stdexcept>
#include <thread>
#include <vector>

#include "fixtures.h"
#include "kiln/verify.hpp"

namespace kiln::testing {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::Gt;
using ::testing::HasSubstr;
using ::testing::Pair;

Engine load(EngineOptions options = {}) {
  options.device = {DeviceKind::Cpu};
  const std::string model = sum_and_difference_model();
  return Engine::load_bytes(std::as_bytes(std::span(model)), options);
}

class EngineTest : public ::testing::Test {
 protected:
  const Tensor a_ = floats({1, 2, 3, 4, 5, 6}, {2, 3});
  const Tensor b_ = floats({10, 20, 30}, {3});
};

TEST_F(EngineTest, IsVerifiedAgainstAnotherModel) {
  const TempFolder folder;
  const Engine reference = load_scaled_softmax();
  reference.save(folder / "reference.kiln");
  const Engine doubled = reference.refit({{"w", floats({2, 4, 6}, {3})}});
  const Verification found = Verification::of(doubled, {.reference_model = folder / "reference.kiln"});
  EXPECT_FALSE(found.passed());
  EXPECT_EQ(found.measures().at(0).limit, 0.0001);
  EXPECT_NEAR(found.layers().at(0).added_error, 1, 1e-6);
  EXPECT_EQ(found.diverging_layer().value_or(VerifiedLayer()).name, found.layers().at(0).name);
  EXPECT_FALSE(found.overflowing_layer() || found.not_finite_layer());

  const auto stop = [](std::string_view, int, int) { throw std::range_error("stop"); };
  EXPECT_THROW(Verification::of(doubled, {.progress = stop}), std::range_error);
}

TEST_F(EngineTest, DescribesTheModel) {
  const Engine engine = load({.shapes = {{"a", {4, 3}}}});
  ASSERT_EQ(engine.inputs().size(), 2U);
  const TensorInfo& a = engine.inputs()[0];
  EXPECT_EQ(a.name, "a");
  EXPECT_EQ(a.dtype, DType::Float32);
  EXPECT_EQ(a.shape, (Shape{-1, 3}));
  EXPECT_THAT(a.dim_names, ElementsAre("batch", ""));
  EXPECT_EQ(a.opt_shape, (Shape{4, 3}));

  ASSERT_EQ(engine.outputs().size(), 2U);
  EXPECT_EQ(engine.outputs()[1].name, "difference");
  EXPECT_EQ(engine.outputs()[1].opt_shape, (Shape{4, 3}));
  EXPECT_THAT(engine.metadata(), ElementsAre(Pair("author", "Zoë")));
  EXPECT_THAT(engine.inspect(), HasSubstr("\"layers\""));
}

TEST_F(EngineTest, SaysWhereItRuns) {
  const Engine engine = load({.precision = Precision::Tf32});
  EXPECT_EQ(engine.device().kind, DeviceKind::Cpu);
  EXPECT_EQ(engine.precision(), Precision::Fp32);
  EXPECT_NE(engine.device_name(), "");
  EXPECT_EQ(engine.device_reason(), "");
}

TEST_F(EngineTest, RunsByPosition) {
  const std::vector<Tensor> outputs = load().run({a_, b_});
  ASSERT_EQ(outputs.size(), 2U);
  EXPECT_EQ(outputs[0].shape(), (Shape{2, 3}));
  EXPECT_THAT(values_of<float>(outputs[0]), ElementsAre(11, 22, 33, 14, 25, 36));
  EXPECT_THAT(values_of<float>(outputs[1]), ElementsAre(-9, -18, -27, -6, -15, -24));
}

TEST_F(EngineTest, RunsByNameInAnyOrder) {
  const std::vector<Tensor> outputs = load().run({{"b", b_}, {"a", a_}});
  EXPECT_THAT(values_of<float>(outputs[1]), ElementsAre(-9, -18, -27, -6, -15, -24));
}

TEST_F(EngineTest, LoadsAFileWithANonAsciiName) {
  const TempFolder folder;
  const std::filesystem::path path = folder / u8"modèle-模型.onnx";
  std::ofstream(path, std::ios::binary) << sum_and_difference_model();
  const Engine engine = Engine::load(path, {.device = {DeviceKind::Cpu}});
  EXPECT_EQ(engine.run({a_, b_})[0].values<float>()[5], 36);
}

TEST_F(EngineTest, ServesManyThreadsAtOnce) {
  const Engine engine = load();
  std::atomic<int> right = 0;
  {
    std::vector<std::jthread> threads;
    for (int64_t batch = 1; batch <= 4; ++batch) {
      threads.emplace_back([&, batch] {
        const Tensor a = floats(std::vector<float>(batch * 3, static_cast<float>(batch)), {batch, 3});
        for (int i = 0; i < 50; ++i) {
          const Tensor sum = engine.run({a, b_})[0];
          if (sum.shape() == a.shape() && sum.values<float>().back() == static_cast<float>(30 + batch)) ++right;
        }
      });
    }
  }
  EXPECT_EQ(right, 200);
}

TEST_F(EngineTest, TimesEachRun) {
  const std::vector<double> times = load().benchmark({a_, b_}, 1, 5);
  EXPECT_EQ(times.size(), 5U);
  EXPECT_THAT(times, Each(Gt(0.0)));
}

TEST_F(EngineTest, RejectsWrongInputsAndStillRuns) {
  constexpr ErrorCode kInvalid = ErrorCode::InvalidArgument;
  const Engine engine = load();
  EXPECT_THAT([&] { engine.run({a_}); }, fails_with(kInvalid, "'b'"));
  EXPECT_THAT([&] { engine.run({{"a", a_}, {"c", b_}}); }, fails_with(kInvalid, "'c'"));
  EXPECT_THAT([&] { engine.run({a_, Tensor(DType::Int64, {3})}); }, fails_with(kInvalid, "int64"));
  EXPECT_THAT([&] { engine.run({a_, Tensor(DType::Float32, {4})}); }, fails_with(kInvalid, "'b'"));
  EXPECT_EQ(engine.run({a_, b_})[0].values<float>()[0], 11);
}

TEST_F(EngineTest, RejectsWhatIsNoModel) {
  const TempFolder folder;
  std::ofstream(folder / "notes.onnx") << "not a model";
  EXPECT_THAT([&] { Engine::load(folder / "absent.onnx"); }, fails_with(ErrorCode::File, "absent.onnx"));
  EXPECT_THAT([&] { Engine::load(folder / "notes.onnx"); }, fails_with(ErrorCode::InvalidModel, "notes.onnx"));
}

TEST_F(EngineTest, ReportsProgress) {
  int calls = 0;
  load({.progress = [&](std::string_view stage, int done, int total) {
    EXPECT_NE(stage, "");
    EXPECT_LE(done, total);
    ++calls;
  }});
  EXPECT_GT(calls, 0);
}

TEST_F(EngineTest, RethrowsWhatProgressThrows) {
  const auto stop = [](std::string_view, int, int) { throw std::domain_error("stop"); };
  EXPECT_THROW(load({.progress = stop}), std::domain_error);
}

TEST(Library, ReportsItsVersion) {
  EXPECT_EQ(version(), KILN_VERSION);
  EXPECT_THAT(doctor(), HasSubstr(KILN_VERSION));
}

}  // namespace
}  // namespace kiln::testing
