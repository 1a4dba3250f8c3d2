#include "onnx/int8_layers.h"

#include <algorithm>
#include <ranges>

#include "onnx/families.h"

namespace kiln::onnx {
namespace {

/// With fewer, a convolution cannot fill an 8-bit tensor core's operands.
constexpr int64_t kFewestInt8Channels = 8;

bool is_convolution(const NodeProto& node) { return is_one_of(node, {"Conv", "ConvTranspose"}); }

bool is_weighted(const Dataflow& flow, const NodeProto& node) {
  return (is_convolution(node) || is_one_of(node, {"Gemm", "MatMul"})) &&
         flow.value(node.inputs[0])->constant != flow.value(node.inputs[1])->constant;
}

/// Such a layer takes an expectation, as YOLO's box decoding does.
bool reads_probabilities(const Dataflow& flow, const NodeProto& layer) {
  const NodeProto* source = flow.producer(layer.inputs[0]);
  while (source && moved_inputs(*source).size() == 1) source = flow.producer(source->inputs[0]);
  return source && is_one_of(*source, {"Softmax"});
}

bool can_be_int8(const Dataflow& flow, const NodeProto& layer) {
  const Value& weights = flow.value(layer.inputs[1]);
  return flow.is_activation(layer.inputs[0]) && weights.dtype() == DType::F32 &&
         (is_convolution(layer) || weights.rank() == 2) && element_count(weights.shape()) != 0 &&
         !reads_probabilities(flow, layer);
}

bool is_stem(const Dataflow& flow, const NodeProto& layer) {
  if (!is_convolution(layer)) return false;
  const AttributeProto* groups = find_attribute(layer, "group");
  const Dim& channels = flow.value(layer.inputs[0]).dim(1);
  const bool is_depthwise = groups && groups->integer > 1 && channels == groups->integer;
  return !is_depthwise && channels.highest() < kFewestInt8Channels;
}

/// The nodes whose results reach a weighted layer.
std::unordered_set<const NodeProto*> before_layers(const Dataflow& flow) {
  std::unordered_set<const NodeProto*> before, at_or_before;
  for (const NodeProto* node : std::views::reverse(flow.nodes())) {
    for (const Name output : node->outputs) {
      if (std::ranges::any_of(flow.readers(output), [&](auto* next) { return at_or_before.contains(next); }))
        before.insert(node);
    }
    if (before.contains(node) || (is_weighted(flow, *node) && !reads_probabilities(flow, *node)))
      at_or_before.insert(node);
  }
  return before;
}

double least_elements(std::span<const Dim> sizes) {
  double count = 1;
  for (const Dim& size : sizes) count *= std::max(size.lowest(), 1.0);
  return count;
}

double multiply_adds(const Dataflow& flow, const NodeProto& layer) {
  const Shape& x = flow.value(layer.inputs[0]).shape();
  const Shape& result = flow.value(layer.outputs[0]).shape();
  if (is_convolution(layer)) {
    return least_elements(layer.op_type == "Conv" ? result : x) *
           least_elements(std::span(flow.value(layer.inputs[1]).shape()).subspan(1));
  }
  const AttributeProto* transposed = find_attribute(layer, "transA");
  return least_elements(result) * (transposed && transposed->integer != 0 ? x.front() : x.back()).lowest();
}

}  // namespace

bool has_quantized_nodes(const GraphProto& graph) {
  static const Converters kOwn = quantize_converters(), kMicrosofts = microsoft_quantize_converters();
  return std::ranges::any_of(all_nodes(graph), [](const NodeProto* node) {
    const Name op = node->op_type;
    return kOwn.contains(op) || kMicrosofts.contains(op) || op == "GatherBlockQuantized" || op == "MatMulNBits";
  });
}

ChosenLayers choose_layers(const Dataflow& flow, const LayerPrecisions& overrides) {
  const std::unordered_set<const NodeProto*> inner = before_layers(flow);
  ChosenLayers layers;
  for (const NodeProto* node : flow.nodes()) {
    if (!is_weighted(flow, *node)) continue;
    const Precision asked = precision_of(node->label(), overrides);
    const bool is_overridden = asked != Precision::Default && asked != Precision::Int8;
    const auto choice = [&] {
      if (!can_be_int8(flow, *node)) return WeightedLayer::Unsupported;
      if (is_overridden) return WeightedLayer::Override;
      if (asked == Precision::Int8) return WeightedLayer::Int8;
      if (is_stem(flow, *node)) return WeightedLayer::Stem;
      return inner.contains(node) ? WeightedLayer::Int8 : WeightedLayer::Head;
    };
    layers.push_back({{node->label(), std::string(node->op_type), choice(), multiply_adds(flow, *node)},
                      node,
                      is_overridden});
  }
  return layers;
}

void require_int8_layer(const ChosenLayers& layers, std::string_view source) {
  const auto has = [&](WeightedLayer::Choice choice) {
    return std::ranges::count(layers, choice, &ChosenLayer::choice) > 0;
  };
  if (has(WeightedLayer::Int8) || has(WeightedLayer::Override)) return;
  if (has(WeightedLayer::Stem) || has(WeightedLayer::Head)) {
    fail(ErrorCode::Unsupported,
         "cannot quantise '{}': each of its layers is a stem or a head, and those stay in float by default; to "
         "quantise them, set the precision of the layers '*' to int8",
         source);
  }
  fail(ErrorCode::Unsupported,
       "cannot quantise '{}': it has no float32 Conv, ConvTranspose, Gemm or MatMul with constant weights "
       "outside "
       "If, Loop and Scan; export a float16 model again in float32, or use another precision",
       source);
}

}  // namespace kiln::onnx
