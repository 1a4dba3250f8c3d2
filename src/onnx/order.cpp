#include "onnx/order.h"

#include <algorithm>
#include <queue>
#include <unordered_map>
#include <unordered_set>

#include "core/error.h"

namespace kiln::onnx {
namespace {

/// For each name, the place of the node that computes it; nothing for an input or a weight.
using Producers = std::unordered_map<Name, std::optional<size_t>>;

[[noreturn]] void defined_twice(Name name) {
  fail(ErrorCode::InvalidModel, "the name '{}' is defined twice", name);
}

Producers find_producers(const GraphProto& graph) {
  Producers producers;
  for (const TensorProto& weight : graph.initializers) {
    if (!producers.emplace(weight.name, std::nullopt).second) defined_twice(weight.name);
  }
  std::unordered_set<Name> inputs;
  for (const ValueInfoProto& input : graph.inputs) {
    if (!inputs.insert(input.name).second) defined_twice(input.name);
    producers.emplace(input.name, std::nullopt);
  }
  for (size_t place = 0; place < graph.nodes.size(); ++place) {
    for (const Name output : graph.nodes[place].outputs) {
      if (!output.empty() && !producers.emplace(output, place).second) defined_twice(output);
    }
  }
  return producers;
}

/// What a subgraph reads from the graphs around it.
std::unordered_set<Name> outer_names(const GraphProto& graph) {
  const Producers own = find_producers(graph);
  std::unordered_set<Name> names;
  const auto read = [&](Name name) {
    if (!own.contains(name)) names.insert(name);
  };
  for (const NodeProto& node : graph.nodes) std::ranges::for_each(names_read_by(node), read);
  for (const ValueInfoProto& output : graph.outputs) {
    if (output.name.empty()) fail(ErrorCode::InvalidModel, "an output of a subgraph has no name");
    read(output.name);
  }
  return names;
}

}  // namespace

std::vector<Name> names_read_by(const NodeProto& node) {
  std::vector<Name> names = node.inputs;
  std::erase(names, Name());
  for (const AttributeProto& attribute : node.attributes) {
    if (attribute.graph) std::ranges::copy(outer_names(*attribute.graph), std::back_inserter(names));
  }
  return names;
}

void collect_names(const GraphProto& graph, std::unordered_set<Name>& names) {
  for (const TensorProto& weight : graph.initializers) names.insert(weight.name);
  for (const ValueInfoProto& input : graph.inputs) names.insert(input.name);
  for (const ValueInfoProto& output : graph.outputs) names.insert(output.name);
  for (const NodeProto& node : graph.nodes) {
    names.insert(node.inputs.begin(), node.inputs.end());
    names.insert(node.outputs.begin(), node.outputs.end());
    for (const AttributeProto& attribute : node.attributes) {
      if (attribute.graph) collect_names(*attribute.graph, names);
    }
  }
}

std::vector<const NodeProto*> ordered_nodes(const GraphProto& graph, bool is_subgraph) {
  const Producers producers = find_producers(graph);
  std::vector<std::vector<size_t>> readers(graph.nodes.size());
  std::vector<size_t> awaited(graph.nodes.size());
  std::priority_queue<size_t, std::vector<size_t>, std::greater<>> ready;
  for (size_t place = 0; place < graph.nodes.size(); ++place) {
    const NodeProto& node = graph.nodes[place];
    for (const Name input : names_read_by(node)) {
      const auto producer = producers.find(input);
      if (producer == producers.end() && !is_subgraph) {
        fail(ErrorCode::InvalidModel, "node '{}' ({}) reads '{}', which nothing defines", node.label(),
             node.op_type, input);
      }
      if (producer == producers.end() || !producer->second) continue;
      readers[*producer->second].push_back(place);
      ++awaited[place];
    }
    if (awaited[place] == 0) ready.push(place);
  }
  for (const ValueInfoProto& output : graph.outputs) {
    if (is_subgraph || producers.contains(output.name)) continue;
    fail(ErrorCode::InvalidModel, "nothing defines the output '{}'", output.name);
  }

  std::vector<const NodeProto*> order;
  while (!ready.empty()) {
    const size_t place = ready.top();
    ready.pop();
    order.push_back(&graph.nodes[place]);
    for (const size_t reader : readers[place]) {
      if (--awaited[reader] == 0) ready.push(reader);
    }
  }
  if (order.size() < graph.nodes.size()) {
    const auto stuck = std::ranges::find_if(awaited, [](size_t count) { return count > 0; });
    fail(ErrorCode::InvalidModel, "the graph has a cycle, at or before node '{}'",
         graph.nodes[stuck - awaited.begin()].label());
  }
  return order;
}

}  // namespace kiln::onnx
