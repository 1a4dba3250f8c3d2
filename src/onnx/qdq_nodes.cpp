#include "onnx/qdq_nodes.h"

#include <algorithm>
#include <cmath>

#include "core/error.h"
#include "onnx/editor.h"
#include "onnx/helpers.h"
#include "onnx/int8_tensors.h"
#include "onnx/order.h"

namespace kiln::onnx {
namespace {

constexpr Name kWeightQuantizer = "kiln.QuantizeWeights";
constexpr float kTopSignedLevel = 127;
constexpr float kTopUnsignedLevel = 255;
/// Values that are all nearer to zero than this get the scale 1, so that products of scales stay normal floats.
constexpr float kLeastPeak = 1e-15F;

ValueRange range_of_group(const std::vector<Name>& group, const TensorRanges& ranges, std::string_view source) {
  ValueRange all;
  for (const Name tensor : group) {
    const auto found = ranges.find(tensor);
    if (found == ranges.end()) {
      fail(ErrorCode::InvalidArgument,
           "cannot quantise '{}': the tensor '{}' has no range; calibrate the model on sample inputs", source,
           tensor);
    }
    const auto [low, high] = found->second;
    if (!std::isfinite(low) || !std::isfinite(high) || low > high) {
      fail(ErrorCode::InvalidArgument,
           "cannot quantise '{}': the range of the tensor '{}' is {} to {}, but must be finite and in order",
           source, tensor, low, high);
    }
    all = {std::min(all.low, low), std::max(all.high, high)};
  }
  return all;
}

int64_t output_axis(const NodeProto& layer) {
  const AttributeProto* transposed = find_attribute(layer, "transB");
  return layer.op_type == "Conv" || (layer.op_type == "Gemm" && transposed && transposed->integer != 0) ? 0 : 1;
}

class QdqInserter {
 public:
  explicit QdqInserter(ParsedModel& model) : model_(model), editor_(model) {}

  void add_group(const std::vector<Name>& group, ValueRange range) {
    const bool is_signed = range.low < 0;
    const float peak = std::max(-range.low, range.high);
    const float scale = peak < kLeastPeak ? 1 : peak / (is_signed ? kTopSignedLevel : kTopUnsignedLevel);
    const Tensor zero = Tensor::from_integers(is_signed ? DType::I8 : DType::U8, {}, {0});
    const Grid grid{editor_.initializer(group[0], "scale", Tensor::from_reals(DType::F32, {}, {scale})),
                    editor_.initializer(group[0], "zero_point", zero)};
    for (const Name tensor : group) grids_[tensor] = grid;
  }

  void run(const ChosenLayers& layers, const std::unordered_set<const NodeProto*>& float_readers) {
    std::unordered_set<const NodeProto*> int8;
    for (const ChosenLayer& layer : layers) {
      if (layer.choice == WeightedLayer::Int8) int8.insert(layer.node);
    }
    GraphProto& graph = model_.proto.graph;
    for (const ValueInfoProto& input : graph.inputs) add_pair(input.name, nullptr);
    for (const NodeProto* node : ordered_nodes(graph, false)) {
      NodeProto copy = *node;
      for (Name& input : copy.inputs) {
        if (grids_.contains(input) && !float_readers.contains(node)) input = model_.dequantized.at(input);
      }
      if (int8.contains(node)) copy.inputs[1] = dequantized_weights(node->inputs[1], output_axis(*node));
      nodes_.push_back(std::move(copy));
      for (const Name output : node->outputs) add_pair(output, node);
    }
    graph.nodes = std::move(nodes_);
  }

 private:
  struct Grid {
    Name scale;
    Name zero_point;
  };

  /// The pair fuses with the tensor's producer, and so takes its label.
  void add_pair(Name tensor, const NodeProto* producer) {
    if (!grids_.contains(tensor)) return;
    const auto [scale, zero] = grids_.at(tensor);
    const Name label = producer ? editor_.stored(producer->label()) : Name();
    const Name levels = editor_.fresh(tensor, "quantized");
    const Name rounded = model_.dequantized[tensor] = editor_.fresh(tensor, "dequantized");
    nodes_.push_back({label, "QuantizeLinear", {}, {tensor, scale, zero}, {levels}});
    nodes_.push_back({label, "DequantizeLinear", {}, {levels, scale, zero}, {rounded}});
  }

  Name dequantized_weights(Name weights, int64_t axis) {
    Name& rounded = weights_[{weights, axis}];
    if (!rounded.empty()) return rounded;
    rounded = editor_.fresh(weights, "dequantized");
    const std::vector<Name> parts{editor_.fresh(weights, "quantized"), editor_.fresh(weights, "scale")};
    const std::vector<AttributeProto> attributes{integer_attribute("axis", axis)};
    nodes_.push_back({{}, kWeightQuantizer, {}, {weights}, parts, attributes});
    nodes_.push_back({{}, "DequantizeLinear", {}, parts, {rounded}, attributes});
    return rounded;
  }

  ParsedModel& model_;
  Editor editor_;
  std::unordered_map<Name, Grid> grids_;
  std::map<std::pair<Name, int64_t>, Name> weights_;
  std::vector<NodeProto> nodes_;
};

}  // namespace

void insert_qdq_nodes(ParsedModel& model, const ConvertedModel& floats, const Quantization& quantization,
                      std::string_view source) {
  const Dataflow flow(model.proto.graph, floats);
  const ChosenLayers layers = choose_layers(flow, quantization.layers);
  require_int8_layer(layers, source);
  const ChosenTensors tensors = choose_tensors(flow, layers);
  QdqInserter inserter(model);
  for (const std::vector<Name>& group : tensors.groups)
    inserter.add_group(group, range_of_group(group, quantization.ranges, source));
  inserter.run(layers, tensors.float_readers);
}

bool is_weight_quantizer(const NodeProto& node) { return is_one_of(node, {kWeightQuantizer}); }

Values quantized_weights(const NodeProto& node, const Value& weights) {
  const auto axis = static_cast<int>(node.attributes.at(0).integer);
  std::vector<int> others = axis_range(0, weights.rank());
  others.erase(others.begin() + axis);
  const Value peak = ops::reduce(Reduce::Max, unary(Fn::Abs, weights), others);
  const Value scale = where(less(peak, scalar_like(peak, kLeastPeak)), scalar_like(peak, 1),
                            peak / scalar_like(peak, kTopSignedLevel));
  return {ops::cast(unary(Fn::Round, weights / scale), DType::I8), ops::reshape(scale, {weights.dim(axis)})};
}

}  // namespace kiln::onnx
