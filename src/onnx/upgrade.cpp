#include "onnx/upgrade.h"

#include <algorithm>

#include "core/error.h"
#include "onnx/dataflow.h"
#include "onnx/editor.h"
#include "onnx/helpers.h"
#include "onnx/opsets.h"
#include "onnx/order.h"
#include "ops/evaluate.h"

namespace kiln::onnx {
namespace {

constexpr int64_t kUpgradedOpset = 13;

[[noreturn]] void cannot_upgrade(const NodeProto& node, std::string_view why) {
  fail(
      ErrorCode::Unsupported,
      "node '{}' ({}) cannot be moved to another opset, because {}; export the model again in one opset, {} or "
      "later",
      node.label(), node.op_type, why, kUpgradedOpset);
}

std::optional<AttributeProto> take_attribute(NodeProto& node, Name name) {
  const AttributeProto* found = find_attribute(node, name);
  if (!found) return std::nullopt;
  AttributeProto taken = *found;
  std::erase_if(node.attributes, [&](const AttributeProto& each) { return each.name == name; });
  return taken;
}

void set_text(NodeProto& node, Name name, std::string_view text) {
  take_attribute(node, name);
  node.attributes.push_back({.name = name, .type = AttributeProto::String, .text = text});
}

std::string_view text_of(const NodeProto& node, Name name) {
  const AttributeProto* found = find_attribute(node, name);
  return found ? found->text : "";
}

class Upgrader {
 public:
  /// `values` is empty for a subgraph, whose tensors may differ from one conversion to the next.
  Upgrader(Editor& editor, int64_t opset, const std::unordered_map<Name, Value>& values)
      : editor_(editor), opset_(opset), values_(values) {}

  std::vector<NodeProto> run(const Nodes& old) {
    for (const NodeProto* original : old) {
      NodeProto node = *original;
      for (AttributeProto& attribute : node.attributes) {
        if (attribute.graph) attribute.graph = upgraded(*attribute.graph);
      }
      const int64_t from = node.function_opset.value_or(opset_);
      if (node.domain.empty() && std::max(from, kUpgradedOpset) != std::max(opset_, kUpgradedOpset))
        cannot_upgrade(node, fmt::format("its function uses opset {}, and the model {}", from, opset_));
      if (node.domain.empty() && from < kUpgradedOpset) respell(node, from);
      nodes_.push_back(std::move(node));
    }
    return std::move(nodes_);
  }

 private:
  std::shared_ptr<const GraphProto> upgraded(const GraphProto& subgraph) const {
    auto copy = std::make_shared<GraphProto>(subgraph);
    copy->nodes = Upgrader(editor_, opset_, {}).run(ordered_nodes(subgraph, true));
    return copy;
  }

  /// Any operator that is not here gained only types, or attributes whose defaults keep its meaning.
  void respell(NodeProto& node, int64_t from) {
    const Name op = node.op_type;
    if (is_one_of(node, {"ReduceSum", "Squeeze", "Unsqueeze"})) move_integers(node, "axes", 1);
    if (is_one_of(node, {"Hardmax", "LogSoftmax", "Softmax"})) respell_softmax(node);
    if (op == "Split") move_integers(node, "split", 1);
    if (op == "BatchNormalization") take_attribute(node, "spatial");
    if (op == "Dropout") take_attribute(node, "ratio");
    if (op == "Scatter") node.op_type = "ScatterElements";
    if (op == "TopK" && from < 10) move_integers(node, "k", 1);
    if (op == "Slice" && from < 10) {
      move_integers(node, "starts", 1);
      move_integers(node, "ends", 2);
      move_integers(node, "axes", 3);
    }
    if (op == "Clip" && from < 11) {
      move_real(node, "min", 1);
      move_real(node, "max", 2);
    }
    if (op == "Pad" && from < 11) {
      move_integers(node, "pads", 1);
      move_real(node, "value", 2);
    }
    if (op == "Upsample" || (op == "Resize" && from < 11)) respell_upsample(node);
    if (op == "Resize" && from >= 11) respell_resize(node);
    refuse_changed_meaning(node, from);
  }

  void refuse_changed_meaning(const NodeProto& node, int64_t from) const {
    const Name op = node.op_type;
    if (op == "Scan" && from < 9) cannot_upgrade(node, "it has a batch axis");
    if (op == "OneHot" && from < 11) cannot_upgrade(node, "negative indices have another meaning");
    if (op == "Dropout" && from < 10 && node.outputs.size() > 1 && known(node.outputs[1]))
      cannot_upgrade(node, "its mask has another type");
  }

  Value known(Name tensor) const { return values_.contains(tensor) ? values_.at(tensor) : Value(); }

  void set_input(NodeProto& node, size_t index, Name role, const Tensor& tensor) {
    node.inputs.resize(std::max(node.inputs.size(), index + 1));
    node.inputs[index] = editor_.initializer(node.label(), role, tensor);
  }

  void move_integers(NodeProto& node, Name name, size_t index) {
    const std::optional<AttributeProto> given = take_attribute(node, name);
    if (!given) return;
    const Extents list = given->type == AttributeProto::Int ? Extents{given->integer} : given->integers;
    if (!list.empty() || is_one_of(node, {"Pad", "Slice", "Unsqueeze"}))
      set_input(node, index, name, Tensor::from_integers(DType::I64, {std::ssize(list)}, list));
  }

  void move_real(NodeProto& node, Name name, size_t index) {
    const std::optional<AttributeProto> given = take_attribute(node, name);
    if (!given || (node.op_type == "Pad" && given->real == 0)) return;
    const Value result = known(node.outputs.at(0));
    if (!result || result.dtype() != DType::F32) cannot_upgrade(node, "it is in a subgraph, or is not float32");
    set_input(node, index, name, Tensor::from_reals(DType::F32, {}, {given->real}));
  }

  /// These worked on `axis` and every later axis as one.
  void respell_softmax(NodeProto& node) {
    const int64_t axis = take_attribute(node, "axis").value_or(integer_attribute("axis", 1)).integer;
    const std::vector<AttributeProto> same_axis{integer_attribute("axis", axis)};
    const Name x = node.inputs.at(0), y = node.outputs.at(0);
    const Value result = known(y);
    if (axis == -1 || (result && element_count(sizes_between(result, checked_axis(axis, result.rank()) + 1,
                                                             result.rank())) == 1)) {
      node.attributes = same_axis;
      return;
    }
    const Name shape = editor_.fresh(y, "shape"), rows = editor_.fresh(y, "rows"),
               flat = editor_.fresh(y, "flat");
    nodes_.push_back({{}, "Shape", {}, {x}, {shape}});
    nodes_.push_back({{}, "Flatten", {}, {x}, {rows}, same_axis});
    nodes_.push_back({node.name, node.op_type, {}, {rows}, {flat}});
    node = {{}, "Reshape", {}, {flat, shape}, {y}};
  }

  /// Nearest rounded down where it enlarged, and up where it shrank.
  static Name old_rounding(const NodeProto& node, const std::vector<double>& scales) {
    if (scales.empty() && node.op_type == "Resize") cannot_upgrade(node, "its scales are not constant");
    if (std::ranges::none_of(scales, [](double scale) { return scale < 1; })) return "floor";
    if (std::ranges::any_of(scales, [](double scale) { return scale > 1; }))
      cannot_upgrade(node, "it both enlarges and shrinks");
    return "ceil";
  }

  void respell_upsample(NodeProto& node) {
    std::vector<double> scales;
    if (const std::optional<AttributeProto> given = take_attribute(node, "scales")) {
      scales = given->reals;
      set_input(node, 1, "scales", Tensor::from_reals(DType::F32, {std::ssize(scales)}, scales));
    } else if (const Value input = known(node.inputs.at(1)); input && input->constant) {
      scales = evaluate_constant(input).to_reals();
    }
    const std::string_view mode = text_of(node, "mode");
    if (mode.empty() || mode == "nearest") set_text(node, "nearest_mode", old_rounding(node, scales));
    if (mode == "bilinear") set_text(node, "mode", "linear");
    set_text(node, "coordinate_transformation_mode", "asymmetric");
    node.op_type = "Resize";
    node.inputs = {node.inputs[0], {}, node.inputs[1]};
  }

  /// An input that is not used was an empty tensor, and is now omitted.
  void respell_resize(NodeProto& node) const {
    if (text_of(node, "coordinate_transformation_mode") == "tf_half_pixel_for_nn")
      cannot_upgrade(node, "'tf_half_pixel_for_nn' was removed");
    for (size_t index = 1; index < node.inputs.size(); ++index) {
      const Value input = known(node.inputs[index]);
      if (input && element_count(input.shape()) == 0) node.inputs[index] = {};
    }
  }

  Editor& editor_;
  const int64_t opset_;
  const std::unordered_map<Name, Value>& values_;
  std::vector<NodeProto> nodes_;
};

}  // namespace

void upgrade_to_opset_13(ParsedModel& model, const ConvertedModel& converted) {
  const int64_t opset = checked_opset(model.proto);
  Editor editor(model);
  model.proto.graph.nodes = Upgrader(editor, opset, converted.values).run(live_nodes(model.proto.graph));
  model.proto.opsets[""] = std::max(opset, kUpgradedOpset);
}

}  // namespace kiln::onnx
