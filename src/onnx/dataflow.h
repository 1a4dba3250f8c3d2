// Which ONNX node makes each tensor, and which read it.
#pragma once

#include <unordered_set>

#include "onnx/importer.h"

namespace kiln::onnx {

using Nodes = std::vector<const NodeProto*>;

/// Whether `node` is one of these operators of ONNX's own.
bool is_one_of(const NodeProto& node, std::initializer_list<Name> op_types);
/// Null if the node lacks it.
const AttributeProto* find_attribute(const NodeProto& node, Name name);
/// The inputs whose elements a node only moves or selects, so that rounding commutes with it. Empty for a node
/// that computes.
std::span<const Name> moved_inputs(const NodeProto& node);

/// The nodes that the outputs depend on, each after those that it reads from.
Nodes live_nodes(const GraphProto& graph);

/// Covers the live nodes of the main graph. Both arguments must outlive it, unchanged.
class Dataflow {
 public:
  Dataflow(const GraphProto& graph, const ConvertedModel& converted);

  const Nodes& nodes() const { return nodes_; }
  /// Null for an input or an initializer.
  const NodeProto* producer(Name tensor) const;
  /// The nodes that read its elements, in their subgraphs too. Shape and Size do not.
  const Nodes& readers(Name tensor) const;
  bool is_output(Name tensor) const { return outputs_.contains(tensor); }
  const Value& value(Name tensor) const { return converted_.values.at(tensor); }
  /// Whether it is float32, and depends on the run.
  bool is_activation(Name tensor) const;

 private:
  const ConvertedModel& converted_;
  Nodes nodes_;
  std::unordered_map<Name, const NodeProto*> producers_;
  std::unordered_map<Name, Nodes> readers_;
  std::unordered_set<Name> outputs_;
};

}  // namespace kiln::onnx
