// Forms that are too new for the ONNX Runtime of the parity tests.
#include "ops/evaluate.h"
#include "writer.h"

namespace kiln::onnx::testing {
namespace {

using ::testing::ElementsAre;

Tensor result_of(Model& model) { return evaluate_constant(model.output("y").import().outputs[0].value); }

std::vector<int64_t> shifted(const std::string& direction, DType dtype, const Extents& values,
                             const Extents& counts) {
  const std::string to = int_attribute("to", static_cast<int>(dtype));
  Model model{28};
  model.integers("a", values)
      .integers("b", counts)
      .node("Cast", {"a"}, {"x"}, to)
      .node("Cast", {"b"}, {"n"}, to);
  return result_of(model.node("BitShift", {"x", "n"}, {"y"}, text_attribute("direction", direction)))
      .to_integers();
}

TEST(NewestOpset, BitShiftTakesSignedTypesAndAnyCount) {
  EXPECT_THAT(shifted("RIGHT", DType::I8, {-5, 5, -5, 5, -5, -128}, {1, 1, 8, -1, -1, 7}),
              ElementsAre(-3, 2, -1, 0, -1, -1));
  EXPECT_THAT(shifted("LEFT", DType::I8, {-5, 65, 1, 1}, {1, 1, 8, -1}), ElementsAre(-10, -126, 0, 0));
  EXPECT_THAT(shifted("RIGHT", DType::I64, {INT64_MIN, INT64_MIN, INT64_MAX, -1}, {62, 63, 63, 64}),
              ElementsAre(-2, -1, 0, -1));
  EXPECT_THAT(shifted("LEFT", DType::I64, {1, 1}, {63, 64}), ElementsAre(INT64_MIN, 0));
}

TEST(NewestOpset, SpaceToDepthHasAMode) {
  const auto deepened = [](const std::string& mode) {
    Model model{28};
    model.integers("x", {0, 1, 2, 3, 4, 5, 6, 7}, Extents{1, 2, 2, 2});
    model.node("SpaceToDepth", {"x"}, {"y"}, int_attribute("blocksize", 2) + text_attribute("mode", mode));
    return result_of(model).to_integers();
  };
  EXPECT_THAT(deepened("DCR"), ElementsAre(0, 4, 1, 5, 2, 6, 3, 7));
  EXPECT_THAT(deepened("CRD"), ElementsAre(0, 1, 2, 3, 4, 5, 6, 7));
}

TEST(NewestOpset, RangeOfHalvesCountsInFloats) {
  Model model{28};
  for (const auto& [name, value] : std::map<std::string, float>{{"start", -2048}, {"limit", 4}, {"delta", 1}}) {
    model.reals(name + "32", {}, value).node("Cast", {name + "32"}, {name}, int_attribute("to", 10));
  }
  EXPECT_EQ(result_of(model.node("Range", {"start", "limit", "delta"}, {"y"})).to_reals().back(), 3);
}

}  // namespace
}  // namespace kiln::onnx::testing
