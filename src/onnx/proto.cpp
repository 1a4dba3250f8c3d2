#include "onnx/proto.h"

#include <bit>

#include "core/error.h"

namespace kiln::onnx {
namespace {

constexpr int kDeepestSubgraph = 32;
constexpr size_t kMostAttributes = 1024;
constexpr size_t kMostMetadata = 4096;
constexpr size_t kLongestLabel = 1024;

void append_integers(const Field& field, std::vector<int64_t>& values) {
  for (const uint64_t bits : field.repeated(WireType::Varint)) values.push_back(static_cast<int64_t>(bits));
}

void append_reals(const Field& field, std::vector<double>& values) {
  for (const uint64_t bits : field.repeated(WireType::Fixed32)) {
    values.push_back(std::bit_cast<float>(static_cast<uint32_t>(bits)));
  }
}

Name read_domain(const Field& field) { return field.bytes() == "ai.onnx" ? Name() : field.bytes(); }

std::pair<Name, std::string_view> read_entry(std::string_view message) {
  std::pair<Name, std::string_view> entry;
  for (WireReader reader(message); const auto field = reader.next();) {
    if (field->number == 1) entry.first = field->bytes();
    if (field->number == 2) entry.second = field->bytes();
  }
  return entry;
}

std::pair<Name, int64_t> read_opset(std::string_view message) {
  std::pair<Name, int64_t> opset;
  for (WireReader reader(message); const auto field = reader.next();) {
    if (field->number == 1) opset.first = read_domain(*field);
    if (field->number == 2) opset.second = field->integer();
  }
  return opset;
}

/// `depth` counts the subgraphs that enclose the message.
GraphProto read_graph(std::string_view message, int depth);

AttributeProto read_attribute(std::string_view message, int depth) {
  AttributeProto attribute;
  for (WireReader reader(message); const auto field = reader.next();) {
    switch (field->number) {
      case 1: attribute.name = field->bytes(); break;
      case 2: attribute.real = field->real(); break;
      case 3: attribute.integer = field->integer(); break;
      case 4: attribute.text = field->bytes(); break;
      case 5: attribute.tensor = field->bytes(); break;
      case 6:
        attribute.graph = std::make_shared<const GraphProto>(read_graph(field->bytes(), depth + 1));
        break;
      case 7: append_reals(*field, attribute.reals); break;
      case 8: append_integers(*field, attribute.integers); break;
      case 9: attribute.texts.push_back(field->bytes()); break;
      case 11: read_graph(field->bytes(), depth + 1); break;  // No operator takes a list, but a plan copies it.
      case 20: attribute.type = field->integer(); break;
      case 21: attribute.reference = field->bytes(); break;
      default: break;
    }
  }
  return attribute;
}

NodeProto read_node(std::string_view message, int depth) {
  NodeProto node;
  for (WireReader reader(message); const auto field = reader.next();) {
    switch (field->number) {
      case 1: node.inputs.push_back(field->bytes()); break;
      case 2: node.outputs.push_back(field->bytes()); break;
      case 3: node.name = field->bytes(); break;
      case 4: node.op_type = field->bytes(); break;
      case 5: node.attributes.push_back(read_attribute(field->bytes(), depth)); break;
      case 7: node.domain = read_domain(*field); break;
      case 8: node.overload = field->bytes(); break;
      default: break;
    }
    if (node.attributes.size() > kMostAttributes) {
      fail(ErrorCode::InvalidModel, "a node has more than {} attributes", kMostAttributes);
    }
  }
  if (node.op_type.empty()) fail(ErrorCode::InvalidModel, "a node has no operator type");
  return node;
}

FunctionProto read_function(std::string_view message) {
  FunctionProto function;
  for (WireReader reader(message); const auto field = reader.next();) {
    switch (field->number) {
      case 1: function.name = field->bytes(); break;
      case 4: function.inputs.push_back(field->bytes()); break;
      case 5: function.outputs.push_back(field->bytes()); break;
      case 7: function.nodes.push_back(read_node(field->bytes(), 0)); break;
      case 9: function.opsets.insert(read_opset(field->bytes())); break;
      case 10: function.domain = read_domain(*field); break;
      case 11: function.defaults.push_back(read_attribute(field->bytes(), 0)); break;
      case 13: function.overload = field->bytes(); break;
      default: break;
    }
  }
  return function;
}

DimensionProto read_dimension(std::string_view message) {
  DimensionProto dimension;
  for (WireReader reader(message); const auto field = reader.next();) {
    if (field->number == 1) dimension.value = field->integer();
    if (field->number == 2) dimension.parameter = field->bytes();
  }
  return dimension;
}

std::vector<DimensionProto> read_shape(std::string_view message) {
  std::vector<DimensionProto> shape;
  for (WireReader reader(message); const auto field = reader.next();) {
    if (field->number == 1) shape.push_back(read_dimension(field->bytes()));
  }
  return shape;
}

void read_tensor_type(std::string_view message, ValueInfoProto& info) {
  for (WireReader reader(message); const auto field = reader.next();) {
    if (field->number == 1) info.element_type = field->integer();
    if (field->number == 2) info.shape = read_shape(field->bytes());
  }
}

/// An optional tensor is read as a tensor.
void read_type(std::string_view message, ValueInfoProto& info, bool is_in_optional = false) {
  for (WireReader reader(message); const auto field = reader.next();) {
    if (field->number == 1) read_tensor_type(field->bytes(), info);
    if (field->number != 9 || is_in_optional) continue;
    for (WireReader optional(field->bytes()); const auto content = optional.next();) {
      if (content->number == 1) read_type(content->bytes(), info, true);
    }
  }
}

ValueInfoProto read_value_info(std::string_view message) {
  ValueInfoProto info;
  for (WireReader reader(message); const auto field = reader.next();) {
    if (field->number == 1) info.name = field->bytes();
    if (field->number == 2) read_type(field->bytes(), info);
  }
  return info;
}

GraphProto read_graph(std::string_view message, int depth) {
  if (depth > kDeepestSubgraph) {
    fail(ErrorCode::InvalidModel, "its subgraphs are nested more than {} deep", kDeepestSubgraph);
  }
  GraphProto graph;
  for (WireReader reader(message); const auto field = reader.next();) {
    switch (field->number) {
      case 1: graph.nodes.push_back(read_node(field->bytes(), depth)); break;
      case 5: graph.initializers.push_back(read_tensor(field->bytes())); break;
      case 11: graph.inputs.push_back(read_value_info(field->bytes())); break;
      case 12: graph.outputs.push_back(read_value_info(field->bytes())); break;
      case 15: graph.has_sparse_initializers = true; break;
      default: break;
    }
  }
  return graph;
}

}  // namespace

std::vector<const NodeProto*> all_nodes(const GraphProto& graph) {
  std::vector<const NodeProto*> nodes;
  for (const NodeProto& node : graph.nodes) nodes.push_back(&node);
  for (size_t next = 0; next < nodes.size(); ++next) {
    for (const AttributeProto& attribute : nodes[next]->attributes) {
      if (!attribute.graph) continue;
      for (const NodeProto& node : attribute.graph->nodes) nodes.push_back(&node);
    }
  }
  return nodes;
}

std::string abbreviated(Name name, size_t bytes) {
  if (name.size() <= bytes) return std::string(name);
  const auto continues_character = [](char byte) { return (static_cast<uint8_t>(byte) & 0xC0) == 0x80; };
  while (bytes > 0 && continues_character(name[bytes])) --bytes;
  return fmt::format("{}...", name.substr(0, bytes));
}

std::string NodeProto::label() const {
  if (!name.empty()) return abbreviated(name, kLongestLabel);
  return abbreviated(outputs.empty() ? std::string(op_type) : fmt::format("{}:{}", op_type, outputs.front()),
                     kLongestLabel);
}

TensorProto read_tensor(std::string_view message) {
  TensorProto tensor{.message = message};
  for (WireReader reader(message); const auto field = reader.next();) {
    switch (field->number) {
      case 1: append_integers(*field, tensor.dims); break;
      case 2: tensor.data_type = field->integer(); break;
      case 4:
      case 5:
      case 7:
      case 10:
      case 11: tensor.typed_data.push_back(*field); break;
      case 8: tensor.name = field->bytes(); break;
      case 9: tensor.raw_data = field->bytes(); break;
      case 13: tensor.external_data.insert(read_entry(field->bytes())); break;
      case 14: tensor.external = field->integer() == 1; break;
      default: break;
    }
  }
  if (tensor.data_type == 0) fail(ErrorCode::InvalidModel, "a tensor has no element type");
  return tensor;
}

ModelProto read_model(std::string_view message) {
  if (message.empty()) fail(ErrorCode::InvalidModel, "it is empty");
  if (message.starts_with("version https://git-lfs")) {
    fail(ErrorCode::InvalidModel, "it is a Git LFS pointer; fetch the model with 'git lfs pull'");
  }
  if (message.starts_with("PK\3\4")) {
    fail(ErrorCode::InvalidModel, "it is a zip archive, as PyTorch's .pt files are; export the model to ONNX");
  }
  ModelProto model;
  bool has_graph = false;
  for (WireReader reader(message); const auto field = reader.next();) {
    switch (field->number) {
      case 7:
        model.graph = read_graph(field->bytes(), 0);
        has_graph = true;
        break;
      case 8: model.opsets.insert(read_opset(field->bytes())); break;
      case 14: model.metadata.insert(read_entry(field->bytes())); break;
      case 25: model.functions.push_back(read_function(field->bytes())); break;
      default: break;
    }
  }
  if (model.metadata.size() > kMostMetadata) {
    fail(ErrorCode::InvalidModel, "it has more than {} metadata entries", kMostMetadata);
  }
  if (!has_graph) fail(ErrorCode::InvalidModel, "it holds no graph");
  if (model.opsets.empty()) fail(ErrorCode::InvalidModel, "it names no opset");
  return model;
}

}  // namespace kiln::onnx
