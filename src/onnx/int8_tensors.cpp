#include "onnx/int8_tensors.h"

#include <algorithm>
#include <ranges>

namespace kiln::onnx {
namespace {

bool joins_epilogue(const NodeProto& node) {
  return is_one_of(node, {"BatchNormalization", "Clip", "Elu", "Gelu", "HardSigmoid", "HardSwish", "LeakyRelu",
                          "Mul", "PRelu", "Relu", "Sigmoid", "Tanh"});
}

class TensorChooser {
 public:
  TensorChooser(const Dataflow& flow, const ChosenLayers& layers) : flow_(flow) {
    for (const ChosenLayer& layer : layers) {
      layers_[layer.node] = &layer;
      if (layer.choice == WeightedLayer::Int8) quantized_.insert(layer.node->inputs[0]);
    }
  }

  ChosenTensors run() {
    for (const NodeProto* node : flow_.nodes()) trace_from_inputs(*node);
    for (const NodeProto* node : std::views::reverse(flow_.nodes())) {
      if (makes_quantized(*node)) extend_back(*node);
      if (ends_quantized(*node)) rounded_later_.insert(node);
      if (is_one_of(*node, {"Add"}) && rounded_later_.contains(node)) add_shortcut(*node);
      if (wants_floats(*node)) chosen_.float_readers.insert(node);
    }
    for (const NodeProto* node : flow_.nodes()) std::ranges::for_each(node->inputs, [&](Name x) { group(x); });
    return std::move(chosen_);
  }

 private:
  void trace_from_inputs(const NodeProto& node) {
    int depth = 0;
    for (const Name input : node.inputs) depth = std::max(depth, depths_[flow_.producer(input)]);
    depths_[&node] = depth + (layers_.contains(&node) ? 1 : 0);
    if (moved_inputs(node).size() == 1 && shows_input(node.inputs[0])) input_views_.insert(&node);
  }

  bool shows_input(Name tensor) const {
    const NodeProto* producer = flow_.producer(tensor);
    return !producer || input_views_.contains(producer);
  }

  bool makes_quantized(const NodeProto& node) const {
    return std::ranges::any_of(node.outputs, [&](Name output) { return quantized_.contains(output); });
  }

  /// A model's input has no epilogue to round in, so its views are rounded as late as they are copied.
  void extend_back(const NodeProto& node) {
    for (const Name input : moved_inputs(node)) {
      const bool has_epilogue = !input_views_.contains(&node) && flow_.producer(input);
      if (has_epilogue && flow_.is_activation(input)) quantized_.insert(input);
    }
  }

  /// Whether its result is quantised, at once or after an activation function.
  bool ends_quantized(const NodeProto& node) const {
    const auto passes_on = [&](const NodeProto* next) {
      return joins_epilogue(*next) && rounded_later_.contains(next);
    };
    return makes_quantized(node) || std::ranges::any_of(flow_.readers(node.outputs[0]), passes_on);
  }

  /// The INT8 layer that makes `tensor` for one reader alone, if there is one.
  const NodeProto* private_layer(Name tensor) const {
    while (flow_.readers(tensor).size() == 1 && !flow_.is_output(tensor) && flow_.producer(tensor)) {
      const NodeProto& node = *flow_.producer(tensor);
      if (layers_.contains(&node)) return layers_.at(&node)->choice == WeightedLayer::Int8 ? &node : nullptr;
      const std::vector<Name> operands = activations_of(node);
      if (operands.size() != 1 || !(joins_epilogue(node) || is_one_of(node, {"Add"}))) break;
      tensor = operands[0];
    }
    return nullptr;
  }

  std::vector<Name> activations_of(const NodeProto& node) const {
    std::vector<Name> operands = node.inputs;
    std::erase_if(operands, [&](Name name) { return !flow_.is_activation(name); });
    return operands;
  }

  /// The Add joins the deeper operand's epilogue, so only the other is stored.
  void add_shortcut(const NodeProto& add) {
    const std::vector<Name> operands = activations_of(add);
    if (operands.size() != 2) return;
    const auto depth = [&](Name tensor) { return depths_[flow_.producer(tensor)]; };
    const Name shortcut = operands[depth(operands[0]) < depth(operands[1]) ? 0 : 1];
    if (const NodeProto* layer = private_layer(shortcut)) {
      quantized_.insert(shortcut);
      chosen_.shortcuts[layer] = shortcut;
    }
  }

  /// True for an overridden layer, and for data movement that leads only to those and to outputs.
  bool wants_floats(const NodeProto& node) const {
    if (layers_.contains(&node)) return layers_.at(&node)->is_overridden;
    const auto is_float_reader = [&](const NodeProto* next) { return chosen_.float_readers.contains(next); };
    return !moved_inputs(node).empty() && std::ranges::all_of(node.outputs, [&](Name output) {
      return std::ranges::all_of(flow_.readers(output), is_float_reader);
    });
  }

  /// Starts a group with `first`, if that is quantised and has none.
  void group(Name first) {
    std::vector<Name> members;
    const auto take = [&](std::span<const Name> names) {
      for (const Name name : names) {
        if (quantized_.contains(name) && grouped_.insert(name).second) members.push_back(name);
      }
    };
    const auto cross = [&](const NodeProto* node) {
      if (!node || moved_inputs(*node).empty() || crossed_.contains(node) || !makes_quantized(*node)) return;
      crossed_.insert(node);
      take(moved_inputs(*node));
      take(node->outputs);
    };
    take({&first, 1});
    for (size_t next = 0; next < members.size();) {
      const Name member = members[next++];
      cross(flow_.producer(member));
      for (const NodeProto* reader : flow_.readers(member)) {
        if (reader->op_type == "Concat" || (!reader->inputs.empty() && reader->inputs[0] == member))
          cross(reader);
      }
    }
    if (!members.empty()) chosen_.groups.push_back(std::move(members));
  }

  const Dataflow& flow_;
  ChosenTensors chosen_;
  std::unordered_map<const NodeProto*, const ChosenLayer*> layers_;
  std::unordered_map<const NodeProto*, int> depths_;  ///< The most weighted layers on a path from an input.
  std::unordered_set<const NodeProto*> input_views_;
  std::unordered_set<const NodeProto*> rounded_later_;
  std::unordered_set<const NodeProto*> crossed_;
  std::unordered_set<Name> quantized_;
  std::unordered_set<Name> grouped_;
};

}  // namespace

ChosenTensors choose_tensors(const Dataflow& flow, const ChosenLayers& layers) {
  return TensorChooser(flow, layers).run();
}

}  // namespace kiln::onnx
