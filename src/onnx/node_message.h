// Encodes the parts of a new model.
#pragma once

#include "graph/graph.h"
#include "onnx/network.h"

namespace kiln::onnx {

Message value_info(std::string_view name, DType dtype, const std::vector<Network::Dimension>& shape);
/// A dynamic size is named by its formula.
Message port_info(const Port& port);
Message node_message(const Network::Node& node);

}  // namespace kiln::onnx
