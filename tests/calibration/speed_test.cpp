#include "calibration/speed.h"

#include "onnx/writer.h"

namespace kiln::calibration {
namespace {

using onnx::testing::Model;
using onnx::testing::Names;

/// Of a chain of three INT8 layers and a head, those that are raised if each takes 10 in FP16 and the given
/// time in INT8. Each change of precision along the chain adds `conversion`.
Names raised_with(const LayerTimes& in_int8, double conversion, const LayerPrecisions& overrides = {}) {
  Model model = Model().input("x", {2, 16}).reals("w", {16, 16});
  const Names tensors{"x", "a", "b", "c", "y"};
  for (size_t i = 1; i < tensors.size(); ++i) model.node("MatMul", {tensors[i - 1], "w"}, {tensors[i]});
  const std::string bytes = model.output("y").bytes();
  Source source = Source::open(std::as_bytes(std::span(bytes)), {.layer_precisions = overrides});

  raise_slow_layers(source, [&](const Source& trial) {
    LayerTimes times;
    std::optional<bool> was_raised;
    for (const auto& [layer, microseconds] : in_int8) {
      const bool is_raised = precision_of(layer, trial.options.layer_precisions) == Precision::Fp16;
      times[layer] = is_raised ? 10 : microseconds;
      if (std::exchange(was_raised, is_raised) == !is_raised) times["conversions"] += conversion;
    }
    return times;
  });
  Names names;
  for (const RaisedLayer& layer : source.options.calibration.raised) {
    EXPECT_EQ(layer.cause, RaiseCause::Speed);
    names.push_back(layer.name);
  }
  return names;
}

LayerTimes times(double a, double b, double c) { return {{"MatMul:a", a}, {"MatMul:b", b}, {"MatMul:c", c}}; }

TEST(Speed, FasterLayersStayInInt8) { EXPECT_EQ(raised_with(times(5, 6, 10), 1), Names{}); }

TEST(Speed, ASlowerLayerIsRaisedIfThatPaysForItsConversions) {
  EXPECT_EQ(raised_with(times(5, 14, 5), 1), Names{"MatMul:b"});
  EXPECT_EQ(raised_with(times(5, 14, 5), 3), Names{});
}

TEST(Speed, AllAreRaisedIfInt8GainsNothing) {
  EXPECT_EQ(raised_with(times(9, 12, 9), 2), (Names{"MatMul:a", "MatMul:b", "MatMul:c"}));
}

TEST(Speed, ALayerThatWasAskedForInInt8Stays) {
  EXPECT_EQ(raised_with(times(12, 12, 12), 0, {{"*:b", Precision::Int8}}), (Names{"MatMul:a", "MatMul:c"}));
}

}  // namespace
}  // namespace kiln::calibration
