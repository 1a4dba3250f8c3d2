#include "onnx/dataflow.h"

#include <algorithm>
#include <ranges>

#include "onnx/lists.h"
#include "onnx/order.h"

namespace kiln::onnx {
namespace {

bool copies_nearest(const NodeProto& node) {
  const AttributeProto* mode = find_attribute(node, "mode");
  const AttributeProto* alignment = find_attribute(node, "coordinate_transformation_mode");
  return is_one_of(node, {"Resize", "Upsample"}) && (!mode || mode->text == "nearest") &&
         (!alignment || alignment->text != "tf_crop_and_resize");
}

}  // namespace

bool is_one_of(const NodeProto& node, std::initializer_list<Name> op_types) {
  return node.domain.empty() && std::ranges::count(op_types, node.op_type) > 0;
}

const AttributeProto* find_attribute(const NodeProto& node, Name name) {
  const auto found = std::ranges::find(node.attributes, name, &AttributeProto::name);
  return found == node.attributes.end() ? nullptr : &*found;
}

std::span<const Name> moved_inputs(const NodeProto& node) {
  if (is_one_of(node, {"Concat"})) return node.inputs;
  const bool moves =
      copies_nearest(node) || is_one_of(node, {"Flatten", "Identity", "MaxPool", "Reshape", "Slice", "Split",
                                               "Squeeze", "Transpose", "Unsqueeze"});
  return std::span(node.inputs).first(moves && !node.inputs.empty() ? 1 : 0);
}

Nodes live_nodes(const GraphProto& graph) {
  std::unordered_set<Name> needed;
  for (const ValueInfoProto& output : graph.outputs) needed.insert(output.name);
  const Nodes order = ordered_nodes(graph, false);
  Nodes live;
  for (const NodeProto* node : std::views::reverse(order)) {
    if (std::ranges::none_of(node->outputs, [&](Name name) { return needed.contains(name); })) continue;
    live.push_back(node);
    for (const Name name : names_read_by(*node)) needed.insert(name);
  }
  std::ranges::reverse(live);
  return live;
}

Dataflow::Dataflow(const GraphProto& graph, const ConvertedModel& converted)
    : converted_(converted), nodes_(live_nodes(graph)) {
  for (const ValueInfoProto& output : graph.outputs) outputs_.insert(output.name);
  for (const NodeProto* node : nodes_) {
    for (const Name output : node->outputs) {
      if (!output.empty()) producers_[output] = node;
    }
    if (is_one_of(*node, {"Shape", "Size"})) continue;
    for (const Name input : names_read_by(*node)) readers_[input].push_back(node);
  }
}

const NodeProto* Dataflow::producer(Name tensor) const {
  const auto found = producers_.find(tensor);
  return found == producers_.end() ? nullptr : found->second;
}

const Nodes& Dataflow::readers(Name tensor) const {
  static const Nodes kNone;
  const auto found = readers_.find(tensor);
  return found == readers_.end() ? kNone : found->second;
}

bool Dataflow::is_activation(Name tensor) const {
  const auto found = converted_.values.find(tensor);
  return found != converted_.values.end() && found->second.dtype() == DType::F32 && !found->second->constant &&
         !is_list(found->second);
}

}  // namespace kiln::onnx
