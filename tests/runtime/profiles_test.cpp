#include "runtime/on_each_device.h"

namespace kiln {
namespace {

std::vector<NamedShape> x(int64_t batch, int64_t rows) { return {{"x", {batch, 3, rows, 6}}}; }

class Profiles : public OnEachDevice {
 protected:
  const Model model = small_network(2);
  const std::vector<Profile> two{{x(1, 4), x(1, 8), x(2, 16)}, {x(4, 20), x(6, 30), x(8, 40)}};
};

TEST_P(Profiles, ServeEveryShapeInRangeFromOneArena) {
  const auto engine = load(model, {.profiles = two});
  EXPECT_THAT(engine->opts(), ::testing::ElementsAre(Bindings{1, 8}, Bindings{6, 30}));
  EXPECT_LT(error_of(*engine, model, input(1, 4)), 1e-5);
  const size_t arena = engine->memory_usage().activations;
  EXPECT_GT(arena, 0);
  for (const auto& [batch, rows] : {std::pair(1, 8), {2, 16}, {6, 30}, {6, 20}, {4, 30}, {8, 40}}) {
    EXPECT_LT(error_of(*engine, model, input(batch, rows)), 1e-5) << batch << " by " << rows;
  }
  EXPECT_EQ(engine->memory_usage().activations, arena);
}

TEST_P(Profiles, SetAsideTheirLargestOutputsInTheFirstRun) {
  Model two_outputs = Model().input("x", {"n", 5});
  two_outputs.node("Neg", {"x"}, {"y"})
      .node("Concat", {"x", "x", "x"}, {"z"}, onnx::testing::int_attribute("axis", 0))
      .output("y")
      .output("z");
  const auto engine = load(two_outputs, {.optimization_level = 0, .profiles = {{.max = {{"x", {9000, 5}}}}}});
  EXPECT_EQ(engine->memory_usage().outputs, 0);
  for (const int64_t rows : {1, 300, 9000, 2, 2500}) {
    const Tensor given = random_tensor(DType::F32, {rows, 5}, 1);
    const auto wanted = evaluate(two_outputs.import().output_values(), {&given, 1}, {rows});
    const auto outputs = engine->run(std::array{named("x", given)});
    EXPECT_LT(relative_error(outputs[0], wanted[0]), 1e-5);
    EXPECT_LT(relative_error(outputs[1], wanted[1]), 1e-5);
    // 180,000 and 540,000 bytes, each rounded up to a power of two.
    EXPECT_EQ(engine->memory_usage().outputs, (256 + 1024) << 10) << rows;
  }
}

TEST_P(Profiles, RefuseAShapeOutsideAllOfThemWithTheirRanges) {
  const auto engine = load(model, {.optimization_level = 0, .profiles = two});
  expect_error([&] { engine->run(std::array{named("x", input(2, 21))}); }, ErrorCode::InvalidArgument,
               {"'x' has shape [2, 3, 21, 6]", "from [1, 3, 4, 6] to [2, 3, 16, 6]; or", "to [8, 3, 40, 6]"});
  expect_error([&] { engine->run(std::array{named("x", input(1, 7))}); }, ErrorCode::InvalidArgument,
               {"Reshape"});
}

TEST_P(Profiles, MayLeaveBoundsOut) {
  const auto engine = load(model, {.optimization_level = 0, .profiles = {{.max = x(2, 12)}}});
  EXPECT_EQ(engine->opt(), (Bindings{1, 12}));
  expect_error([&] { engine->run(std::array{named("x", input(3, 8))}); }, ErrorCode::InvalidArgument,
               {"from [any, 3, any, 6] to [2, 3, 12, 6]"});
}

TEST_P(Profiles, TakeBackTheUnboundedSizesThatTheyReport) {
  const auto engine = load(model, {.optimization_level = 0, .profiles = {{x(-1, -1), x(1, 8), x(-1, 12)}}});
  const Signature& signature = engine->signature();
  EXPECT_EQ(signature.shape_at(0, signature.ranges[0].min), x(-1, -1)[0].shape);
  EXPECT_EQ(signature.shape_at(0, signature.ranges[0].max), x(-1, 12)[0].shape);
  EXPECT_LT(error_of(*engine, model, input(5, 4)), 1e-5);

  Model sum = Model().input("a", {"n"}).input("b", {"n"});
  sum.node("Add", {"a", "b"}, {"y"}).output("y");
  const auto shared = load(sum, {.optimization_level = 0, .profiles = {{.max = {{"a", {-1}}, {"b", {7}}}}}});
  EXPECT_EQ(shared->signature().ranges[0].max, PartialBindings{7});
  expect_error([&] { load(model, {.profiles = {{.max = x(-2, 8)}}}); }, ErrorCode::InvalidArgument, {"-2"});
}

TEST_P(Profiles, AreChecked) {
  const auto refuses = [&](const Profile& profile, const onnx::testing::Names& phrases) {
    expect_error([&] { load(model, {.profiles = {two[0], profile}}); }, ErrorCode::InvalidArgument, phrases);
  };
  refuses({x(3, 4), {}, x(2, 8)}, {"profile 1", "'batch'", "min 3", "max 2"});
  refuses({x(1, 4), x(1, 10), x(2, 8)}, {"'rows'", "opt 10", "max 8"});
  refuses({x(1, 4), x(1, 7), x(2, 8)}, {"profile 1", "Reshape"});
  refuses({.max = x(2, 9)}, {"opt shapes"});
  refuses({.max = {{"z", {1}}}}, {"unknown input 'z'"});
  expect_error([&] { load(model, {.shapes = x(1, 8), .profiles = two}); }, ErrorCode::InvalidArgument,
               {"either"});
}

TEST_P(Profiles, TheWorkspaceLimitHoldsAtLoadAndInARun) {
  EngineOptions options{.optimization_level = 0, .profiles = two, .workspace_limit = 8000};
  expect_error([&] { load(model, options); }, ErrorCode::InvalidArgument, {"workspace limit is 8000"});
  options.profiles = {{.opt = x(1, 8)}};
  const auto engine = load(model, options);
  expect_error([&] { error_of(*engine, model, input(8, 40)); }, ErrorCode::InvalidArgument,
               {"workspace limit"});
  for (int64_t rows = 4; rows < 30; rows += 2) EXPECT_LT(error_of(*engine, model, input(1, rows)), 1e-5);
  EXPECT_LE(engine->memory_usage().activations, 8000);
}

TEST_P(Profiles, WarmingUpLeavesNothingForTheFirstRunToAllocate) {
  EXPECT_EQ(load(model, {.profiles = two})->memory_usage().contexts, 0);
  const auto engine = load(model, {.profiles = two, .warmup_runs = 1});
  const MemoryUsage before = engine->memory_usage();
  EXPECT_LT(error_of(*engine, model, input(6, 30)), 1e-5);
  const MemoryUsage after = engine->memory_usage();
  EXPECT_EQ(std::tie(after.contexts, after.activations, after.outputs),
            std::tie(before.contexts, before.activations, before.outputs));
}

KILN_ON_EACH_DEVICE(Profiles);

}  // namespace
}  // namespace kiln
