#include "onnx/functions.h"

#include <algorithm>
#include <tuple>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "onnx/custom.h"
#include "onnx/order.h"

namespace kiln::onnx {
namespace {

constexpr size_t kDeepestCalls = 32;
// What the calls may expand to: a fixed allowance, and a multiple of what the file holds.
constexpr size_t kFreeNodes = 100'000;
constexpr size_t kFreeBytes = size_t{64} << 20;
constexpr size_t kLargestGrowth = 16;
/// What each use of a name costs beside its letters.
constexpr size_t kBytesPerName = 16;

std::string full_name(const FunctionProto& function) {
  return fmt::format("{}{}{}", function.domain, function.domain.empty() ? "" : ".", function.name);
}

size_t bytes_of(const AttributeProto& attribute) {
  return sizeof attribute + attribute.name.size() + attribute.reference.size() + attribute.text.size() +
         attribute.tensor.size() + sizeof(int64_t) * (attribute.reals.size() + attribute.integers.size());
}

/// Without its own subgraphs.
size_t bytes_of(const GraphProto& graph) {
  size_t bytes = sizeof(ValueInfoProto) * (graph.inputs.size() + graph.outputs.size());
  for (const TensorProto& weight : graph.initializers) bytes += sizeof weight + weight.message.size();
  for (const NodeProto& node : graph.nodes) {
    bytes += kBytesPerName * (node.inputs.size() + node.outputs.size());
    for (const AttributeProto& attribute : node.attributes) bytes += bytes_of(attribute);
  }
  return bytes;
}

/// One call of a function.
struct Frame {
  std::string label;
  int64_t opset = 0;
  std::unordered_map<Name, Name> arguments;  ///< The caller's name for each input; empty if it is omitted.
  std::unordered_map<Name, Name> locals;
  std::unordered_map<Name, const AttributeProto*> attributes;
};

class Inliner {
 public:
  Inliner(ModelProto& model, size_t file_bytes, const CustomOperators& registered)
      : model_(model), registered_(registered), most_bytes_(kFreeBytes + kLargestGrowth * file_bytes) {
    size_t stored_nodes = all_nodes(model.graph).size();
    for (const FunctionProto& function : model.functions) {
      stored_nodes += function.nodes.size();
      if (functions_.emplace(Key(function.domain, function.name, function.overload), &function).second)
        continue;
      fail(ErrorCode::InvalidModel, "the function '{}' is defined twice", full_name(function));
    }
    most_nodes_ = kFreeNodes + kLargestGrowth * stored_nodes;

    collect_names(model.graph, taken_);
  }

  NameStore run() {
    inline_in(model_.graph);
    return std::move(names_);
  }

 private:
  using Key = std::tuple<Name, Name, Name>;

  void inline_in(GraphProto& graph) {
    if (++depth_ > kDeepestCalls + 1) {
      fail(ErrorCode::Unsupported, "with its functions' own, its subgraphs are nested more than {} deep",
           kDeepestCalls);
    }
    std::vector<NodeProto> outer = std::exchange(nodes_, {});
    for (NodeProto& node : graph.nodes) add(std::move(node));
    graph.nodes = std::exchange(nodes_, std::move(outer));
    --depth_;
  }

  void inline_in_subgraphs(NodeProto& node) {
    for (AttributeProto& attribute : node.attributes) {
      if (!attribute.graph) continue;
      // A function may use a graph that it was given many times.
      if (!active_.empty()) spend(attribute.graph->nodes.size(), bytes_of(*attribute.graph));
      GraphProto graph = *attribute.graph;
      inline_in(graph);
      attribute.graph = std::make_shared<const GraphProto>(std::move(graph));
    }
  }

  void add(NodeProto node) {
    const auto found = functions_.find({node.domain, node.op_type, node.overload});
    if (found == functions_.end() || find_operator(registered_, node.domain, node.op_type)) {
      inline_in_subgraphs(node);
      nodes_.push_back(std::move(node));
    } else {
      expand(node, *found->second);
    }
  }

  void expand(const NodeProto& call, const FunctionProto& function) {
    if (std::ranges::count(active_, &function) > 0) {
      fail(ErrorCode::InvalidModel, "the function '{}' is recursive", full_name(function));
    }
    if (active_.size() == kDeepestCalls) {
      fail(ErrorCode::Unsupported, "its functions are nested more than {} deep, at '{}'", kDeepestCalls,
           full_name(function));
    }
    Frame frame = enter(call, function);
    active_.push_back(&function);
    for (const NodeProto& node : function.nodes) add(instance(node, frame));
    active_.pop_back();

    // An output may be an input or another output, so it cannot simply take the caller's name.
    for (size_t index = 0; index < call.outputs.size(); ++index) {
      if (call.outputs[index].empty()) continue;
      spend(1, 0);
      nodes_.push_back({.name = call.name,
                        .op_type = "Identity",
                        .inputs = {renamed(function.outputs[index], frame)},
                        .outputs = {call.outputs[index]},
                        .function_opset = frame.opset});
    }
  }

  Frame enter(const NodeProto& call, const FunctionProto& function) {
    Frame frame{call.label(), opset_of(function)};
    if (call.inputs.size() > function.inputs.size() || call.outputs.size() > function.outputs.size()) {
      fail(ErrorCode::InvalidModel,
           "node '{}' has {} inputs and {} outputs, but the function '{}' has {} and {}", frame.label,
           call.inputs.size(), call.outputs.size(), full_name(function), function.inputs.size(),
           function.outputs.size());
    }
    for (size_t index = 0; index < function.inputs.size(); ++index) {
      const Name name = function.inputs[index];
      spend(0, kBytesPerName + name.size());
      if (frame.arguments.emplace(name, index < call.inputs.size() ? call.inputs[index] : Name()).second)
        continue;
      fail(ErrorCode::InvalidModel, "the function '{}' has two inputs named '{}'", full_name(function), name);
    }
    for (const auto* list : {&call.attributes, &function.defaults}) {
      for (const AttributeProto& attribute : *list) {
        spend(0, sizeof attribute + attribute.name.size());
        frame.attributes.emplace(attribute.name, &attribute);
      }
    }
    return frame;
  }

  int64_t opset_of(const FunctionProto& function) {
    const auto own = function.opsets.find("");
    if (own == function.opsets.end()) return model_.opsets.contains("") ? model_.opsets.at("") : kNewestOpset;
    if (own->second < kOldestOpset || own->second > kNewestOpset) {
      fail(ErrorCode::Unsupported, "the function '{}' uses opset {}, but Kiln reads opsets {} to {}",
           full_name(function), own->second, kOldestOpset, kNewestOpset);
    }
    // A graph of nothing but calls need not name an opset of ONNX's.
    model_.opsets.insert(*own);
    return own->second;
  }

  /// A node of the body, with the names and the attributes of this call.
  NodeProto instance(const NodeProto& node, Frame& frame) {
    spend(1, node.domain.size() + node.op_type.size() + node.overload.size());
    NodeProto copy{.name = stored(fmt::format("{}/{}", frame.label, node.label())),
                   .op_type = node.op_type,
                   .domain = node.domain,
                   .overload = node.overload,
                   .function_opset = frame.opset};
    for (const Name name : node.inputs) copy.inputs.push_back(renamed(name, frame));
    for (const Name name : node.outputs) copy.outputs.push_back(defined(name, copy.name, frame));
    for (const AttributeProto& attribute : node.attributes) {
      spend(0, bytes_of(attribute));
      if (attribute.reference.empty()) {
        copy.attributes.push_back(attribute);
        if (attribute.graph) copy.attributes.back().graph = instance(*attribute.graph, copy.name, frame);
      } else if (const auto given = frame.attributes.find(attribute.reference);
                 given != frame.attributes.end()) {
        spend(0, bytes_of(*given->second));
        copy.attributes.emplace_back(*given->second).name = attribute.name;
      }
    }
    return copy;
  }

  std::shared_ptr<const GraphProto> instance(const GraphProto& graph, Name owner, Frame& frame) {
    spend(0, bytes_of(graph));
    auto copy = std::make_shared<GraphProto>(graph);
    for (NodeProto& node : copy->nodes) node = instance(node, frame);
    for (TensorProto& weight : copy->initializers) weight.name = defined(weight.name, owner, frame);
    for (ValueInfoProto& input : copy->inputs) input.name = defined(input.name, owner, frame);
    for (ValueInfoProto& output : copy->outputs) output.name = renamed(output.name, frame);
    return copy;
  }

  Name defined(Name name, Name node, Frame& frame) {
    if (name.empty() || !frame.arguments.contains(name)) return renamed(name, frame);
    fail(ErrorCode::InvalidModel, "node '{}' redefines its function's input '{}'", node, name);
  }

  Name renamed(Name name, Frame& frame) {
    Name result;
    if (const auto argument = frame.arguments.find(name); argument != frame.arguments.end() && !name.empty()) {
      result = argument->second;
    } else if (!name.empty()) {
      Name& local = frame.locals[name];
      if (local.empty()) local = unused(fmt::format("{}/{}", frame.label, name));
      result = local;
    }
    spend(0, kBytesPerName + name.size() + result.size());
    return result;
  }

  Name unused(const std::string& wanted) {
    Name name = stored(wanted);
    while (!taken_.insert(name).second) name = stored(fmt::format("{}#{}", wanted, names_.size()));
    return name;
  }

  Name stored(std::string name) {
    spend(0, name.size());
    return names_.emplace_back(std::move(name));
  }

  void spend(size_t nodes, size_t bytes) {
    spent_nodes_ += nodes;
    spent_bytes_ += bytes;
    if (spent_nodes_ > most_nodes_) {
      fail(ErrorCode::Unsupported, "its functions expand to more than {} nodes, the limit for this file",
           most_nodes_);
    }
    if (spent_bytes_ > most_bytes_) {
      fail(ErrorCode::Unsupported,
           "its functions expand to more than {} bytes of names and attributes, the limit for this file",
           most_bytes_);
    }
  }

  ModelProto& model_;
  const CustomOperators& registered_;
  size_t most_bytes_;
  size_t most_nodes_ = 0;
  size_t spent_bytes_ = 0;
  size_t spent_nodes_ = 0;
  size_t depth_ = 0;
  std::map<Key, const FunctionProto*> functions_;
  std::vector<const FunctionProto*> active_;
  std::unordered_set<Name> taken_;
  std::vector<NodeProto> nodes_;
  NameStore names_;
};

}  // namespace

NameStore inline_functions(ModelProto& model, size_t file_bytes, const CustomOperators& registered) {
  return model.functions.empty() ? NameStore() : Inliner(model, file_bytes, registered).run();
}

}  // namespace kiln::onnx
