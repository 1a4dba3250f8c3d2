#include "calibration/overrides.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>

#include "calibration/trials.h"
#include "core/error.h"
#include "onnx/quantization.h"

namespace kiln::calibration {
namespace {

using Names = std::set<std::string>;

/// The fewest edits that make `text` a part of `name`.
size_t edits_to_find(std::string_view text, std::string_view name) {
  std::vector<size_t> edits(text.size() + 1);
  std::iota(edits.begin(), edits.end(), 0);
  size_t fewest = edits.back();
  for (const char letter : name) {
    size_t diagonal = 0;
    for (size_t i = 1; i < edits.size(); ++i) {
      const size_t best =
          std::min({edits[i] + 1, edits[i - 1] + 1, diagonal + (text[i - 1] == letter ? 0 : 1)});
      diagonal = std::exchange(edits[i], best);
    }
    fewest = std::min(fewest, edits.back());
  }
  return fewest;
}

std::string nearest_names(std::string text, const Names& names) {
  constexpr size_t kShown = 3;
  constexpr size_t kLongest = 256;
  std::erase(text, '*');
  text.resize(std::min(text.size(), kLongest));
  std::vector<std::tuple<size_t, size_t, std::string>> ranked;
  for (const std::string& name : names) ranked.emplace_back(edits_to_find(text, name), name.size(), name);
  std::ranges::sort(ranked);
  std::vector<std::string> nearest;
  for (size_t i = 0; i < std::min(kShown, ranked.size()); ++i) nearest.push_back(std::get<2>(ranked[i]));
  return nearest.empty() ? "" : fmt::format("; the nearest names are '{}'", fmt::join(nearest, "', '"));
}

Names fused_layers(const Source& source) {
  Names names;
  for (const Value& value : nodes_at(source, Precision::Fp32)) {
    if (!value->label.empty()) names.insert(value->label);
  }
  return names;
}

void check_exactness(const LayerPrecision& entry, Precision engine) {
  if (entry.precision <= (engine == Precision::Default ? Precision::Tf32 : engine)) return;
  fail(ErrorCode::InvalidArgument,
       "the layers '{}' cannot be {}, which is less exact than the engine's {} precision; give the engine the "
       "least exact precision, and raise the other layers",
       entry.layers, name_of(entry.precision), name_of(engine));
}

void check_layer_names(const LayerPrecisions& entries, const Names& layers) {
  for (const LayerPrecision& entry : entries) {
    if (std::ranges::any_of(layers, [&](const std::string& layer) { return entry.matches(layer); })) continue;
    fail(ErrorCode::InvalidArgument,
         "the layer precision '{}' matches no layer; a fused layer has one name, which 'kiln inspect' shows{}",
         entry.layers, nearest_names(entry.layers, layers));
  }
}

void check_tensor_names(const TensorRanges& ranges, const Names& tensors) {
  for (const auto& [tensor, range] : ranges) {
    if (tensors.contains(tensor)) continue;
    fail(ErrorCode::InvalidArgument, "the range '{}' names no tensor that Kiln quantises{}", tensor,
         nearest_names(tensor, tensors));
  }
}

}  // namespace

void check_overrides(const Source& source, const EngineOptions& given) {
  if (given.layer_precisions.empty() && given.ranges.empty()) return;
  const Precision engine = source.options.precision;
  for (const LayerPrecision& entry : given.layer_precisions) check_exactness(entry, engine);
  if (!given.ranges.empty() && engine != Precision::Int8)
    fail(ErrorCode::InvalidArgument, "ranges are for int8, but the precision is {}", name_of(engine));

  onnx::QuantizationSurvey survey;
  if (engine == Precision::Int8)
    survey = onnx::survey_quantization(source.model, source.reading, source.options.layer_precisions);
  check_tensor_names(given.ranges, {survey.tensors.begin(), survey.tensors.end()});
  if (given.layer_precisions.empty()) return;
  Names layers = fused_layers(source);
  for (const onnx::WeightedLayer& layer : survey.layers) layers.insert(layer.label);
  check_layer_names(given.layer_precisions, layers);
}

}  // namespace kiln::calibration
