#include "onnx/model_writer.h"

#include <algorithm>
#include <set>

#include "core/error.h"
#include "onnx/dataflow.h"
#include "onnx/message.h"
#include "onnx/order.h"
#include "onnx/tensors.h"

namespace kiln::onnx {
namespace {

Message declaration_message(const ValueInfoProto& info) {
  Message message, tensor, shape;
  message.text(1, info.name);
  if (info.element_type == 0) return message;
  tensor.integer(1, info.element_type);
  for (const DimensionProto& size : info.shape.value_or(std::vector<DimensionProto>())) {
    Message dimension;
    if (size.value >= 0) dimension.integer(1, size.value);
    if (!size.parameter.empty()) dimension.text(2, size.parameter);
    shape.message(1, dimension);
  }
  if (info.shape) tensor.message(2, shape);
  return message.message(2, Message().message(1, tensor));
}

Name declared_name(std::string_view declaration) {
  Name name;
  for (WireReader reader(declaration); const auto field = reader.next();) {
    if (field->number == 1) name = field->bytes();
  }
  return name;
}

class ModelWriter {
 public:
  ModelWriter(const ModelProto& model, const Weights& computed, const Bytes& file, const ImportOptions& options)
      : model_(model), computed_(computed), file_(file), loader_(file, options) {}

  Message run() {
    enum : uint32_t { IrVersion = 1, Graph = 7, Opset = 8, Training = 20, Function = 25 };
    constexpr int64_t kIrVersionOfOpset13 = 7;
    Message message;
    int64_t version = kIrVersionOfOpset13;
    std::string_view original;
    for (WireReader reader(file_.text()); const auto field = reader.next();) {
      switch (field->number) {
        case IrVersion: version = std::max(version, field->integer()); break;
        case Graph: original = field->bytes(); break;
        case Opset:
        case Training:
        case Function: break;
        default: message.field(*field, file_.owner);
      }
    }
    message.integer(IrVersion, version).message(Graph, main_graph(original));
    std::map<Name, int64_t> opsets = model_.opsets;
    for (const FunctionProto& function : model_.functions)
      opsets.insert(function.opsets.begin(), function.opsets.end());
    for (const auto& [domain, opset] : opsets) {
      if (domains_.contains(domain)) message.message(Opset, Message().text(1, domain).integer(2, opset));
    }
    return message;
  }

 private:
  enum GraphField : uint32_t { Title = 2, Notes = 10, Input = 11, Output = 12, Metadata = 16 };

  Message main_graph(std::string_view original) {
    Message message = contents(model_.graph, live_nodes(model_.graph));
    std::unordered_set<Name> weights;
    for (const TensorProto& weight : model_.graph.initializers) weights.insert(weight.name);
    Name title = "main";
    for (WireReader reader(original); const auto field = reader.next();) {
      const uint32_t number = field->number;
      if (number == Title && !field->bytes().empty()) title = field->bytes();
      if (number == Notes || number == Output || number == Metadata ||
          (number == Input && !weights.contains(declared_name(field->bytes())))) {
        message.field(*field, file_.owner);
      }
    }
    return message.text(Title, title);
  }

  Message subgraph(const GraphProto& graph, Name title) {
    Message message = contents(graph, ordered_nodes(graph, true));
    for (const ValueInfoProto& input : graph.inputs) message.message(Input, declaration_message(input));
    for (const ValueInfoProto& output : graph.outputs) message.message(Output, declaration_message(output));
    return message.text(Title, title);
  }

  Message contents(const GraphProto& graph, const Nodes& nodes) {
    Message message;
    std::unordered_set<Name> read;
    std::unordered_set<std::string> titles;
    for (const ValueInfoProto& output : graph.outputs) read.insert(output.name);
    for (const NodeProto* node : nodes) {
      for (const Name name : names_read_by(*node)) read.insert(name);
      // ONNX Runtime refuses two nodes of one name.
      std::string title(node->name);
      while (!title.empty() && !titles.insert(title).second)
        title = fmt::format("{}/{}_{}", title, node->op_type, titles.size());
      message.message(1, node_message(*node, title));
    }
    for (const TensorProto& weight : graph.initializers) {
      if (!read.contains(weight.name)) continue;
      const auto own = computed_.find(weight.name);
      message.message(5,
                      tensor_message(weight.name, own == computed_.end() ? loader_.load(weight) : own->second));
    }
    return message;
  }

  Message node_message(const NodeProto& node, Name title) {
    if (node.domain.empty() && node.op_type.starts_with("Optional"))
      fail(ErrorCode::Unsupported, "node '{}' works on optional values, which Kiln cannot write", node.label());
    Message message;
    for (const Name input : node.inputs) message.text(1, input);
    for (const Name output : node.outputs) message.text(2, output);
    if (!title.empty()) message.text(3, title);
    message.text(4, node.op_type);
    for (const AttributeProto& attribute : node.attributes)
      message.message(5, attribute_message(attribute, node));
    if (!node.domain.empty()) message.text(7, node.domain);
    domains_.insert(node.domain);
    return message;
  }

  Message attribute_message(const AttributeProto& attribute, const NodeProto& node) {
    Message message;
    message.text(1, attribute.name).integer(20, attribute.type);
    for (const double value : attribute.reals) message.real(7, static_cast<float>(value));
    for (const int64_t value : attribute.integers) message.integer(8, value);
    for (const std::string_view value : attribute.texts) message.text(9, value);
    if (attribute.graph) return message.message(6, subgraph(*attribute.graph, attribute.name));
    switch (attribute.type) {
      case AttributeProto::Float: return message.real(2, attribute.real);
      case AttributeProto::Int: return message.integer(3, attribute.integer);
      case AttributeProto::String: return message.text(4, attribute.text);
      case AttributeProto::Tensor:
        return message.message(5, tensor_message({}, loader_.load(read_tensor(attribute.tensor))));
      case AttributeProto::Floats:
      case AttributeProto::Ints:
      case AttributeProto::Strings: return message;
      default:
        fail(ErrorCode::Unsupported, "the attribute '{}' of node '{}' has a type that Kiln cannot write",
             attribute.name, node.label());
    }
  }

  const ModelProto& model_;
  const Weights& computed_;
  const Bytes& file_;
  TensorLoader loader_;
  std::set<Name> domains_{""};
};

}  // namespace

Bytes write_model(const ModelProto& model, const Weights& computed, const Bytes& file,
                  const ImportOptions& options) {
  const Message message = ModelWriter(model, computed, file, options).run();
  if (message.size() > INT32_MAX)
    fail(ErrorCode::Unsupported, "it would take {} bytes, and one ONNX file holds less than 2 GiB",
         message.size());
  return message.bytes();
}

}  // namespace kiln::onnx
