#include "onnx/node_message.h"

namespace kiln::onnx {
namespace {

Message attribute_message(const Attribute& attribute) {
  Message message;
  message.text(1, attribute.name);
  for (const float real : attribute.reals) message.real(attribute.kind == Attribute::Float ? 2 : 7, real);
  for (const int64_t integer : attribute.integers)
    message.integer(attribute.kind == Attribute::Int ? 3 : 8, integer);
  if (attribute.kind == Attribute::String) message.text(4, attribute.text);
  if (attribute.kind == Attribute::Data) message.message(5, tensor_message("", attribute.tensor));
  return message.integer(20, attribute.kind);
}

}  // namespace

Message value_info(std::string_view name, DType dtype, const std::vector<Network::Dimension>& shape) {
  Message sizes;
  for (const auto& [size, symbol] : shape)
    sizes.message(1, symbol.empty() ? Message().integer(1, size) : Message().text(2, symbol));
  const Message tensor = Message().integer(1, static_cast<int64_t>(dtype)).message(2, sizes);
  return Message().text(1, name).message(2, Message().message(1, tensor));
}

Message port_info(const Port& port) {
  std::vector<Network::Dimension> shape;
  for (const Dim& dim : port.value.shape())
    shape.push_back(dim.is_constant() ? Network::Dimension{dim.constant()} : Network::Dimension{0, dim.text()});
  return value_info(port.name, port.value.dtype(), shape);
}

Message node_message(const Network::Node& node) {
  Message message;
  for (const std::string& input : node.inputs) message.text(1, input);
  for (const std::string& output : node.outputs) message.text(2, output);
  message.text(3, node.name).text(4, node.op).text(7, node.domain);
  for (const Attribute& attribute : node.attributes) message.message(5, attribute_message(attribute));
  return message;
}

}  // namespace kiln::onnx
