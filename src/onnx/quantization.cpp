#include "onnx/quantization.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "core/error.h"
#include "core/log.h"
#include "onnx/int8_tensors.h"
#include "onnx/model_writer.h"
#include "onnx/qdq_nodes.h"
#include "onnx/upgrade.h"
#include "ops/evaluate.h"

namespace kiln::onnx {
namespace {

struct FloatModel {
  FloatModel(const Bytes& file, const ImportOptions& options)
      : parsed(parse_model(file, options)),
        converted(convert_model(parsed, file, options)),
        flow(parsed.proto.graph, converted) {}

  bool is_quantized() const { return has_quantized_nodes(parsed.proto.graph); }

  /// The groups with every layer in INT8. Those under any other overrides are parts of these.
  std::vector<std::vector<Name>> widest_groups() const {
    return choose_tensors(flow, choose_layers(flow, {{"*", Precision::Int8}})).groups;
  }

  ParsedModel parsed;
  ConvertedModel converted;
  Dataflow flow;
};

bool clips_negatives(const Dataflow& flow, const NodeProto& node) {
  if (!is_one_of(node, {"Clip"})) return false;
  if (const AttributeProto* bound = find_attribute(node, "min")) return bound->real >= 0;
  return node.inputs.size() > 1 && !node.inputs[1].empty() &&
         scalar_value(flow.value(node.inputs[1])).value_or(-1) >= 0;
}

std::unordered_set<Name> never_negative(const Dataflow& flow) {
  std::unordered_set<Name> proved;
  for (const NodeProto* node : flow.nodes()) {
    const bool keeps_signs =
        is_one_of(*node, {"Add", "AveragePool", "GlobalAveragePool", "GlobalMaxPool", "Mul"});
    const std::span<const Name> sources = keeps_signs ? node->inputs : moved_inputs(*node);
    const bool inherits =
        !sources.empty() && std::ranges::all_of(sources, [&](Name x) { return proved.contains(x); });
    if (inherits || clips_negatives(flow, *node) ||
        is_one_of(*node, {"Abs", "Exp", "HardSigmoid", "Relu", "Sigmoid", "Softmax", "Softplus"})) {
      proved.insert(node->outputs.begin(), node->outputs.end());
    }
  }
  return proved;
}

/// Each group has a range for all of its tensors, or for none.
TensorRanges ranges_by_group(const FloatModel& model, const TensorRanges& cached) {
  const std::unordered_set<Name> unsigned_tensors = never_negative(model.flow);
  TensorRanges ranges;
  for (const std::vector<Name>& group : model.widest_groups()) {
    std::optional<float> peak;
    for (const Name tensor : group) {
      if (const auto own = cached.find(tensor); own != cached.end())
        peak = std::max({peak.value_or(0), -own->second.low, own->second.high});
    }
    if (!peak) continue;
    for (const Name tensor : group) {
      const auto own = cached.find(tensor);
      ValueRange range = own == cached.end() ? ValueRange{-*peak, *peak} : own->second;
      if (unsigned_tensors.contains(tensor)) range.low = 0;
      ranges.emplace(tensor, range);
    }
  }
  return ranges;
}

/// Replaces each node that quantises weights by initializers, and gives their values.
Weights fold_weight_quantizers(GraphProto& graph, const ConvertedModel& floats) {
  Weights folded;
  for (const NodeProto& node : graph.nodes) {
    if (!is_weight_quantizer(node)) continue;
    const std::vector<Tensor> results =
        evaluate(quantized_weights(node, floats.values.at(node.inputs[0])), {}, {});
    for (size_t i = 0; i < results.size(); ++i) {
      graph.initializers.push_back({.name = node.outputs[i]});
      folded.emplace(node.outputs[i], results[i]);
    }
  }
  std::erase_if(graph.nodes, is_weight_quantizer);
  return folded;
}

}  // namespace

bool is_quantized(const Bytes& model, const ImportOptions& options) {
  return has_quantized_nodes(parse_model(model, options).proto.graph);
}

QuantizationSurvey survey_quantization(const Bytes& model, const ImportOptions& options,
                                       const LayerPrecisions& layers) {
  const FloatModel floats(model, options);
  if (floats.is_quantized()) return {.is_quantized = true};
  const ChosenLayers chosen = choose_layers(floats.flow, layers);
  require_int8_layer(chosen, options.source);
  QuantizationSurvey survey{.layers = {chosen.begin(), chosen.end()}};
  for (const std::vector<Name>& group : floats.widest_groups())
    survey.tensors.insert(survey.tensors.end(), group.begin(), group.end());
  return survey;
}

Quantization fit_cached_ranges(const Bytes& model, const ImportOptions& options, Quantization cached) {
  const FloatModel floats(model, options);
  if (floats.is_quantized()) return {{}, cached.layers};
  const ChosenLayers layers = choose_layers(floats.flow, cached.layers);
  require_int8_layer(layers, options.source);
  const auto shortcuts = choose_tensors(floats.flow, layers).shortcuts;
  cached.ranges = ranges_by_group(floats, cached.ranges);

  std::vector<std::string> lacking;
  for (const ChosenLayer& layer : layers) {
    Name needed = layer.node->inputs[0];
    if (cached.ranges.contains(needed) && shortcuts.contains(layer.node)) needed = shortcuts.at(layer.node);
    if (layer.choice != WeightedLayer::Int8 || cached.ranges.contains(needed)) continue;
    lacking.push_back(fmt::format("'{}' (tensor '{}')", layer.label, needed));
    cached.layers.push_back({layer.label, Precision::Fp16});
  }
  if (lacking.empty()) return cached;
  if (std::ssize(lacking) == std::ranges::count(layers, WeightedLayer::Int8, &ChosenLayer::choice)) {
    fail(ErrorCode::InvalidArgument,
         "the calibration cache has no scale for any layer of '{}', such as {}; was it made for another model?",
         options.source, lacking[0]);
  }
  log(LogLevel::Warning, "these layers stay in float, because the calibration cache has no scale for them: {}",
      fmt::join(lacking, ", "));
  return cached;
}

Bytes export_quantized(const Bytes& model, const ImportOptions& options, const Quantization& quantization) {
  ParsedModel parsed = parse_model(model, options);
  const ConvertedModel floats = convert_model(parsed, model, options);
  if (!has_quantized_nodes(parsed.proto.graph)) insert_qdq_nodes(parsed, floats, quantization, options.source);
  try {
    const Weights weights = fold_weight_quantizers(parsed.proto.graph, floats);
    upgrade_to_opset_13(parsed, floats);
    return write_model(parsed.proto, weights, model, options);
  } catch (const Error& error) {
    fail(error.code(), "cannot export '{}': {}", options.source, error.what());
  }
}

}  // namespace kiln::onnx
