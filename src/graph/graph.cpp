#include "graph/graph.h"

#include <algorithm>

#include "core/error.h"
#include "graph/node_table.h"

namespace kiln {
namespace {

/// Runs a check of the sizes at `node`, which any error then names.
template <class Check>
void check_at(const std::string& node, const Check& check) {
  try {
    check();
  } catch (const Error& error) {
    fail(error.code(), "the model cannot take this input shape: at {}, {}", node, error.what());
  }
}

/// A topological order, with what rewriting needs to know of it.
struct Walk {
  Values order;
  NodeTable places;  ///< In `order`; -1 for a node at which the walk stopped.

  Walk(const Values& roots, const std::function<bool(const Value&)>& stop) {
    std::vector<std::pair<const Value*, size_t>> stack;  // A node, and its next input.
    const auto enter = [&](const Value& value) {
      if (places.insert(value, -1) && !(stop && stop(value))) stack.emplace_back(&value, 0);
    };
    for (const Value& root : roots) {
      enter(root);
      while (!stack.empty()) {
        auto& [value, next] = stack.back();
        if (next < (*value)->inputs.size()) {
          enter(value->input(next++));
        } else {
          places.at(*value) = static_cast<int>(order.size());
          order.push_back(*value);
          stack.pop_back();
        }
      }
    }
  }

  /// By place, for a walk from the graph's roots that did not stop.
  std::vector<int> use_counts(const Graph& graph) {
    std::vector<int> counts(order.size());
    for (const Value& root : graph.roots()) ++counts[places.at(root)];
    for (const Value& value : order) {
      for (const Value& input : value->inputs) ++counts[places.at(input)];
    }
    return counts;
  }
};

}  // namespace

Values Graph::output_values() const {
  Values values;
  values.reserve(outputs.size());
  for (const Port& port : outputs) values.push_back(port.value);
  return values;
}

Values Graph::roots() const {
  Values values = output_values();
  values.insert(values.begin(), pauses.begin(), pauses.end());
  return values;
}

bool is_found_in_run(const Shape& shape, std::span<const Symbol> symbols) {
  std::vector<int> numbers;
  for (const Dim& size : shape) size.list_symbols(numbers);
  return std::ranges::any_of(numbers, [&](int number) { return symbols[number].from_pause; });
}

Values topological_order(const Values& roots, const std::function<bool(const Value&)>& stop) {
  return Walk(roots, stop).order;
}

UseCounts count_uses(const Graph& graph) {
  Walk walk(graph.roots(), {});
  const std::vector<int> counts = walk.use_counts(graph);
  UseCounts uses(counts.size());
  for (size_t place = 0; place < counts.size(); ++place) uses.emplace(walk.order[place], counts[place]);
  return uses;
}

Graph rewrite(const Graph& graph, const Rewriter& rewriter) {
  Walk walk(graph.roots(), {});
  const std::vector<int> old_uses = walk.use_counts(graph);
  UseCounts uses(old_uses.size());
  NodeTable known;  // `uses` keeps each of these alive, or a node that reads it.
  Values replacements;
  for (const Value& old : walk.order) {
    const int count = old_uses[replacements.size()];
    Values inputs = old->inputs;
    for (Value& input : inputs) input = replacements[walk.places.at(input)];
    Value value = inputs == old->inputs ? old : rebuild(old, std::move(inputs), old.dtype());
    known.insert(value);
    uses[value] += count;
    if (const std::optional<Value> better = rewriter(value, uses); better && *better != value) {
      for (const Value& made : topological_order({*better}, [&](const Value& v) { return !known.insert(v); })) {
        if (made->label.empty()) made->label = old->label;
      }
      // A node that gives way to its own operand no longer uses it.
      uses[*better] += count - static_cast<int>(std::ranges::count(value->inputs, *better));
      value = *better;
    }
    if (value->tensor.empty()) value->tensor = old->tensor;
    replacements.push_back(std::move(value));
  }
  Graph result = graph;
  for (Port& port : result.outputs) port.value = replacements[walk.places.at(port.value)];
  for (Value& pause : result.pauses) pause = replacements[walk.places.at(pause)];
  return result;
}

void check_guards(const std::vector<Guard>& guards, const Bindings& bindings) {
  for (const Guard& guard : guards) {
    check_at(guard.node, [&] {
      const int64_t left = guard.left.evaluate(bindings);
      const int64_t right = guard.right.evaluate(bindings);
      if (guard.relation == Guard::Equal && left != right) {
        fail(ErrorCode::InvalidArgument, "{} must be equal, but are {} and {}", guard.what, left, right);
      }
      if (left < right) {
        fail(ErrorCode::InvalidArgument, "{} must be at least {}, but is {}", guard.what, right, left);
      }
    });
  }
}

void check_sizes(const Graph& graph, const Bindings& bindings) {
  for (const Value& value : topological_order(graph.roots())) {
    if (is_found_in_run(value.shape(), graph.symbols)) continue;
    check_at(value->label, [&] { element_count(evaluate(value.shape(), bindings)); });
  }
}

bool passes_guards(const std::vector<Guard>& guards, const Bindings& bindings) {
  try {
    check_guards(guards, bindings);
    return true;
  } catch (const Error&) {
    return false;
  }
}

}  // namespace kiln
