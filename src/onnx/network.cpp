#include "onnx/network.h"

#include <algorithm>

#include "onnx/custom.h"
#include "onnx/node_message.h"
#include "onnx/onnx.h"

namespace kiln::onnx {
namespace {

constexpr int kFirstOpset = 20;

/// The oldest version of the file format that has this opset.
int ir_version(int opset) {
  if (opset <= 22) return opset == 20 ? 9 : 10;
  return std::min(opset - 12, 13);
}

void check_attributes(const Network::Node& node) {
  for (const Attribute& attribute : node.attributes) {
    if (attribute.name.empty()) fail(ErrorCode::InvalidArgument, "{} has a nameless attribute", node.subject());
    if (std::ranges::count(node.attributes, attribute.name, &Attribute::name) > 1)
      fail(ErrorCode::InvalidArgument, "{} has the attribute '{}' twice", node.subject(), attribute.name);
  }
}

}  // namespace

std::string Network::Node::subject() const {
  return fmt::format("node '{}' ({})", name.empty() && !outputs.empty() ? outputs[0] : name, op);
}

Network::Network(int opset) : opset_(opset) {
  if (opset < kFirstOpset || opset > kNewestOpset) {
    fail(ErrorCode::InvalidArgument, "a network's opset must be from {} to {}, but is {}", kFirstOpset,
         kNewestOpset, opset);
  }
}

void Network::check_new(const std::string& name, const std::string& subject) const {
  if (name.empty()) fail(ErrorCode::InvalidArgument, "{} needs a name", subject);
  if (tensor_names_.contains(name))
    fail(ErrorCode::InvalidArgument, "{} cannot be named '{}', because another tensor is", subject, name);
}

void Network::add_input(const std::string& name, DType dtype, const std::vector<Dimension>& shape) {
  check_new(name, "an input");
  for (const auto& [size, symbol] : shape) {
    if (!symbol.empty() || size >= 0) continue;
    fail(ErrorCode::InvalidArgument, "input '{}' has the size {}; to make a size dynamic, give it a name", name,
         size);
  }
  leaves_.message(11, value_info(name, dtype, shape));
  tensor_names_.insert(name);
}

void Network::add_weight(const std::string& name, const Tensor& tensor) {
  check_new(name, "a weight");
  leaves_.message(5, tensor_message(name, tensor));
  tensor_names_.insert(name);
}

void Network::add_node(Node node) {
  const std::string subject = node.subject();
  if (node.op.empty()) fail(ErrorCode::InvalidArgument, "{} needs an operator", subject);
  if (node.outputs.empty()) fail(ErrorCode::InvalidArgument, "{} needs an output", subject);
  if (node_names_.contains(node.name)) fail(ErrorCode::InvalidArgument, "{} has another node's name", subject);
  for (const std::string& input : node.inputs) {
    if (!input.empty() && !tensor_names_.contains(input))
      fail(ErrorCode::InvalidArgument, "{} reads '{}', which is not defined yet", subject, input);
  }
  std::set<std::string> outputs;
  for (const std::string& output : node.outputs) {
    if (output.empty()) continue;
    check_new(output, "an output of " + subject);
    if (!outputs.insert(output).second)
      fail(ErrorCode::InvalidArgument, "{} has two outputs named '{}'", subject, output);
  }
  check_attributes(node);
  if (node.domain == "ai.onnx") node.domain.clear();
  tensor_names_.merge(outputs);
  if (!node.name.empty()) node_names_.insert(node.name);
  nodes_.push_back(std::move(node));
}

void Network::add_output(const std::string& name) {
  if (!tensor_names_.contains(name))
    fail(ErrorCode::InvalidArgument, "there is no tensor named '{}' to make an output of", name);
  if (std::ranges::count(outputs_, name) > 0)
    fail(ErrorCode::InvalidArgument, "'{}' is already an output", name);
  outputs_.push_back(name);
}

Bytes Network::write(const std::vector<Message>& outputs) const {
  Message graph = leaves_;
  graph.text(2, "network");
  std::map<std::string, int> opsets{{"", opset_}};
  for (const Node& node : nodes_) {
    graph.message(1, node_message(node));
    opsets.emplace(node.domain, 1);
  }
  for (const Message& output : outputs) graph.message(12, output);

  Message model;
  model.integer(1, ir_version(opset_)).text(2, "Kiln").text(3, KILN_VERSION).message(7, graph);
  for (const auto& [domain, version] : opsets) model.message(8, Message().text(1, domain).integer(2, version));
  for (const auto& [key, value] : metadata_) model.message(14, Message().text(1, key).text(2, value));
  return model.bytes();
}

Bytes Network::model(const CustomOperators& operators) const {
  for (const Node& node : nodes_) {
    if (is_supported(node.domain, node.op, operators)) continue;
    fail(ErrorCode::Unsupported, "{}: Kiln has no such operator; {}", node.subject(), kRegisterOperator);
  }
  std::vector<Message> outputs;
  for (const std::string& name : outputs_) outputs.push_back(Message().text(1, name));
  std::ranges::transform(
      import_model(write(outputs), {.source = "network", .custom_operators = operators}).outputs,
      outputs.begin(), port_info);
  return write(outputs);
}

}  // namespace kiln::onnx
