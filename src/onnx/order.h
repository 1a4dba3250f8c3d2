#pragma once

#include <unordered_set>

#include "onnx/proto.h"

namespace kiln::onnx {

/// Its inputs, and what its subgraphs read from outside.
std::vector<Name> names_read_by(const NodeProto& node);

/// Adds the name of every tensor in `graph` and in its subgraphs.
void collect_names(const GraphProto& graph, std::unordered_set<Name>& names);

/// The nodes, each after those it reads from, and otherwise in the file's order.
/// Throws InvalidModel for a cycle, and for a name that is undefined or defined twice.
/// A node also reads what its subgraphs do. A subgraph's outer names are checked with the model's graph.
std::vector<const NodeProto*> ordered_nodes(const GraphProto& graph, bool is_subgraph);

}  // namespace kiln::onnx
