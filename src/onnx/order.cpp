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

void check_defined(const GraphProto& graph, const Producers& producers) {
  for (const NodeProto& node : graph.nodes) {
    for (const Name input : node.inputs) {
      if (input.empty() || producers.contains(input)) continue;
      fail(ErrorCode::InvalidModel, "node '{}' ({}) reads '{}', which nothing defines", node.label(),
           node.op_type, input);
    }
  }
  for (const ValueInfoProto& output : graph.outputs) {
    if (producers.contains(output.name)) continue;
    fail(ErrorCode::InvalidModel, "nothing defines the output '{}'", output.name);
  }
}

}  // namespace

std::vector<const NodeProto*> ordered_nodes(const GraphProto& graph) {
  const Producers producers = find_producers(graph);
  check_defined(graph, producers);

  std::vector<std::vector<size_t>> readers(graph.nodes.size());
  std::vector<size_t> awaited(graph.nodes.size());
  std::priority_queue<size_t, std::vector<size_t>, std::greater<>> ready;
  for (size_t place = 0; place < graph.nodes.size(); ++place) {
    for (const Name input : graph.nodes[place].inputs) {
      if (input.empty() || !producers.at(input)) continue;
      readers[*producers.at(input)].push_back(place);
      ++awaited[place];
    }
    if (awaited[place] == 0) ready.push(place);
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
