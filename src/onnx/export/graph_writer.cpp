#include "onnx/export/graph_writer.h"

#include <algorithm>
#include <set>

#include "onnx/export/spelling.h"
#include "onnx/node_message.h"

namespace kiln::onnx {
namespace {

struct FileVersion {
  int opset;
  int ir;
};

constexpr FileVersion kUsualVersion{17, 8};
constexpr FileVersion kLaterVersion{19, 9};

class GraphWriter {
 public:
  GraphWriter(const Graph& graph, FileVersion version)
      : graph_(graph), version_(version), context_{graph, count_uses(graph), version.opset} {
    for (const Port& port : graph.inputs) {
      reserve(port.name, "an input");
      names_[port.value] = port.name;
    }
    for (const Port& port : graph.outputs) reserve(port.name, "an output");
    for (const Value& value : topological_order(graph.roots())) {
      if (is_narrow(value.dtype())) fail(ErrorCode::Unsupported, "Kiln cannot write {} as ONNX", value.dtype());
      const auto* constant = value.as<Constant>();
      if (!constant || constant->weight_name.empty()) continue;
      reserve(constant->weight_name, "a weight");
      add_initializer(names_[value] = constant->weight_name, constant->tensor);
    }
    for (const Port& port : graph.outputs) write(port.value);
    name_outputs();
  }

  int needed_opset() const { return needed_opset_; }

  Bytes bytes() const {
    Message graph, model;
    for (const Network::Node& node : nodes_) graph.message(1, node_message(node));
    graph.text(2, "main");
    for (const Message& tensor : initializers_) graph.message(5, tensor);
    for (const Port& port : graph_.inputs) graph.message(11, port_info(port));
    for (const Port& port : graph_.outputs) graph.message(12, port_info(port));
    model.integer(1, version_.ir).text(2, "Kiln").text(3, KILN_VERSION).message(7, graph);
    model.message(8, Message().text(1, "").integer(2, version_.opset));
    for (const auto& [key, value] : graph_.metadata) model.message(14, Message().text(1, key).text(2, value));
    if (model.size() > INT32_MAX)
      fail(ErrorCode::Unsupported, "it would take {} bytes, and one ONNX file holds less than 2 GiB",
           model.size());
    return model.bytes();
  }

 private:
  void reserve(const std::string& name, std::string_view what) {
    if (name.empty()) fail(ErrorCode::InvalidArgument, "{} has no name", what);
    if (!taken_.insert(name).second)
      fail(ErrorCode::InvalidArgument, "{} cannot be named '{}', because another tensor is", what, name);
  }

  std::string new_name(const std::string& stem) {
    std::string name;
    while (name.empty() || !taken_.insert(name).second) name = fmt::format("{}_{}", stem, counts_[stem]++);
    return name;
  }

  void add_initializer(const std::string& name, const Tensor& tensor) {
    initializers_.push_back(tensor_message(name, tensor));
  }

  /// Equal short ones are written once.
  std::string add_constant(const Tensor& tensor) {
    constexpr size_t kLongestShared = 128;
    std::string unshared;
    std::string& name = tensor.byte_size() > kLongestShared
                            ? unshared
                            : constants_[std::string(tensor_message("", tensor).bytes().text())];
    if (name.empty()) add_initializer(name = new_name("constant"), tensor);
    return name;
  }

  /// Its inputs have been written. Equal nodes are written once.
  std::string add_node(const Spelling& spelling) {
    if (spelling.op.empty()) return names_.at(spelling.inputs[0]);
    needed_opset_ = std::max(needed_opset_, spelling.opset);
    Network::Node node{.op = spelling.op, .attributes = spelling.attributes};
    for (const Value& input : spelling.inputs) node.inputs.push_back(input ? names_.at(input) : "");
    while (node.inputs.back().empty()) node.inputs.pop_back();
    std::string& name = results_[std::string(node_message(node).bytes().text())];
    if (!name.empty()) return name;
    while (node.outputs.size() <= spelling.output_index) node.outputs.push_back(new_name(node.op));
    name = node.name = node.outputs.back();
    nodes_.push_back(std::move(node));
    return name;
  }

  void write(const Value& root) {
    std::vector<std::pair<Value, Spelling>> waiting;
    const auto enter = [&](const Value& value) {
      if (const auto* constant = value.as<Constant>()) {
        names_[value] = add_constant(constant->tensor);
      } else {
        waiting.emplace_back(value, spell(value, context_));
      }
    };
    const auto is_unwritten = [&](const Value& value) { return value && !names_.contains(value); };
    if (is_unwritten(root)) enter(root);
    while (!waiting.empty()) {
      const auto& [value, spelling] = waiting.back();
      if (const auto next = std::ranges::find_if(spelling.inputs, is_unwritten);
          next != spelling.inputs.end()) {
        enter(Value(*next));
      } else {
        names_[value] = add_node(spelling);
        waiting.pop_back();
      }
    }
  }

  /// A node's result takes the name of the first output that it is. Any other output is a copy.
  void name_outputs() {
    std::map<std::string, std::string> final_names;
    for (const Network::Node& node : nodes_) final_names[node.name] = node.name;
    for (const Port& port : graph_.outputs) {
      const std::string& name = names_.at(port.value);
      if (final_names.contains(name) && final_names[name] == name) {
        final_names[name] = port.name;
      } else {
        nodes_.push_back(
            {.name = new_name("Identity"), .op = "Identity", .inputs = {name}, .outputs = {port.name}});
      }
    }
    const auto rename = [&](std::string& name) {
      if (final_names.contains(name)) name = final_names[name];
    };
    for (Network::Node& node : nodes_) {
      std::ranges::for_each(node.inputs, rename);
      std::ranges::for_each(node.outputs, rename);
    }
  }

  const Graph& graph_;
  const FileVersion version_;
  const ExportContext context_;
  int needed_opset_ = 0;
  std::vector<Network::Node> nodes_;
  std::vector<Message> initializers_;
  std::unordered_map<Value, std::string> names_;
  std::set<std::string> taken_;
  std::map<std::string, int> counts_;             ///< By the stem of a name.
  std::map<std::string, std::string> constants_;  ///< Names, by the encoded tensor.
  std::map<std::string, std::string> results_;    ///< Names, by the encoded node.
};

}  // namespace

Bytes write_graph(const Graph& graph) {
  const Graph split = split_formulas(graph);
  const GraphWriter usual(split, kUsualVersion);
  return usual.needed_opset() <= kUsualVersion.opset ? usual.bytes()
                                                     : GraphWriter(split, kLaterVersion).bytes();
}

}  // namespace kiln::onnx
