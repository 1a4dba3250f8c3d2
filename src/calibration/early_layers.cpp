#include "calibration/early_layers.h"

#include <bit>
#include <cmath>

#include "calibration/trials.h"
#include "onnx/quantization.h"

namespace kiln::calibration {
namespace {

/// A relative output error below this is left alone.
constexpr double kTolerableError = 0.05;
constexpr double kLargestShareOfWork = 0.1;

/// The first of the INT8 layers that the caller has not asked for, as far as their share of the work allows.
LayerPrecisions early_layers(const Source& source) {
  const LayerPrecisions& overrides = source.options.layer_precisions;
  std::vector<onnx::WeightedLayer> layers =
      onnx::survey_quantization(source.model, source.reading, overrides).layers;
  std::erase_if(layers,
                [](const onnx::WeightedLayer& layer) { return layer.choice != onnx::WeightedLayer::Int8; });
  double allowance = 0;
  for (const onnx::WeightedLayer& layer : layers) allowance += kLargestShareOfWork * layer.multiply_adds;
  LayerPrecisions early;
  for (const onnx::WeightedLayer& layer : layers) {
    if (precision_of(layer.label, overrides) != Precision::Default) continue;
    allowance -= layer.multiply_adds;
    if (allowance <= 0) break;
    early.push_back({layer.label, Precision::Fp16});
  }
  return early;
}

}  // namespace

double spare_early_layers(Source& source, const Judge& judge) {
  LayerPrecisions early = early_layers(source);
  size_t trials = 0;
  const auto error_with = [&, most = 2 + std::bit_width(early.size())](size_t count) {
    report_progress(source, "checking the early layers", trials++, most);
    Source trial = judged_trial_of(source, Precision::Int8);
    trial.options.imitates_fp16 = false;
    for (size_t i = 0; i < count; ++i) trial.options.layer_precisions.push_back(early[i]);
    return judge.loss(trial, true);
  };
  const double whole = error_with(0);
  if (early.empty() || whole <= kTolerableError || !std::isfinite(whole)) return whole;
  double remaining = error_with(early.size());
  if (remaining > whole / 2) return whole;
  for (size_t too_few = 0; early.size() > too_few + 1;) {
    const size_t count = (too_few + early.size()) / 2;
    if (const double error = error_with(count); error > whole / 2) {
      too_few = count;
    } else {
      early.resize(count);
      remaining = error;
    }
  }
  const std::string reason = fmt::format(
      "keeping the first {} out of INT8 cuts the output error from {:.1f}% to {:.1f}%",
      early.size() == 1 ? "layer" : fmt::format("{} layers", early.size()), 100 * whole, 100 * remaining);
  for (const auto& [layer, precision] : early)
    raise_layer(source.options, {layer, precision, RaiseCause::Sensitivity, reason});
  return remaining;
}

}  // namespace kiln::calibration
