#pragma once

#include <map>
#include <optional>
#include <unordered_map>

#include "graph/node.h"

namespace kiln {

/// A model's input or output.
struct Port {
  std::string name;
  Value value;
  /// For an output that only shows a tensor. It does not keep that tensor from being stored as FP16.
  bool is_probe = false;
};

/// Where a symbol's value comes from. Its number is its place in Graph::symbols.
struct Symbol {
  std::string name;
  int input = 0;
  int index = 0;             ///< An axis of that input, or with `from_values` an element of it.
  bool from_values = false;  ///< For small integer inputs that decide a shape.
  /// A pause finds it during the run, so `input` and `index` mean nothing.
  bool from_pause = false;
};

struct Graph {
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::vector<Symbol> symbols;
  /// In the model's order, so the first to fail names the first node that cannot run.
  std::vector<Guard> guards;
  std::map<std::string, std::string> metadata;
  /// Where the host must look at a tensor before the run can go on, in order. See ops/pause.h.
  Values pauses;

  Values output_values() const;
  /// The pauses, and then the outputs.
  Values roots() const;
};

/// What a size that a pause finds is taken to be until then, and when kernels are chosen.
constexpr int64_t kTypicalFoundSize = 64;

/// Whether some size in `shape` is known only once a pause has run.
bool is_found_in_run(const Shape& shape, std::span<const Symbol> symbols);

/// Every node that `roots` need, each after its inputs. Nodes for which `stop` is true are left out,
/// with whatever only they need.
Values topological_order(const Values& roots, const std::function<bool(const Value&)>& stop = {});

/// How many operands and graph outputs refer to each node.
using UseCounts = std::unordered_map<Value, int>;
UseCounts count_uses(const Graph& graph);

/// Returns an equivalent for a node, or nothing to keep it. `uses` also covers the nodes that earlier
/// calls returned; a node that it lacks is inside such a replacement.
using Rewriter = std::function<std::optional<Value>(const Value& value, const UseCounts& uses)>;

/// Visits each node once, after its inputs and already rebuilt on their replacements.
/// New nodes with no label get that of the node they replace.
Graph rewrite(const Graph& graph, const Rewriter& rewriter);

/// Throws InvalidArgument, naming the node and sizes, for the first guard that fails.
void check_guards(const std::vector<Guard>& guards, const Bindings& bindings);
bool passes_guards(const std::vector<Guard>& guards, const Bindings& bindings);
/// Throws InvalidArgument, naming the node, for the first tensor that is too large to address.
void check_sizes(const Graph& graph, const Bindings& bindings);

}  // namespace kiln
