#include "graph/graph.h"

#include <algorithm>
#include <unordered_set>

#include "core/error.h"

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

}  // namespace

Values Graph::output_values() const {
  Values values;
  values.reserve(outputs.size());
  for (const Port& port : outputs) values.push_back(port.value);
  return values;
}

Values topological_order(const Values& roots, const std::function<bool(const Value&)>& stop) {
  Values order;
  std::unordered_set<Value> seen;
  std::vector<std::pair<Value, size_t>> stack;  // A node, and its next input.
  const auto enter = [&](const Value& value) {
    if (seen.insert(value).second && !(stop && stop(value))) stack.emplace_back(value, 0);
  };
  for (const Value& root : roots) {
    enter(root);
    while (!stack.empty()) {
      auto& [value, next] = stack.back();
      if (next < value->inputs.size()) {
        enter(value.input(next++));
      } else {
        order.push_back(std::move(value));
        stack.pop_back();
      }
    }
  }
  return order;
}

UseCounts count_uses(const Graph& graph) {
  UseCounts uses;
  for (const Port& port : graph.outputs) ++uses[port.value];
  for (const Value& value : topological_order(graph.output_values())) {
    for (const Value& input : value->inputs) ++uses[input];
  }
  return uses;
}

Graph rewrite(const Graph& graph, const Rewriter& rewriter) {
  const UseCounts old_uses = count_uses(graph);
  UseCounts uses;
  std::unordered_set<Value> known;
  std::unordered_map<Value, Value> replacements;
  for (const Value& old : topological_order(graph.output_values())) {
    Values inputs = old->inputs;
    for (Value& input : inputs) input = replacements.at(input);
    Value value = inputs == old->inputs ? old : rebuild(old, std::move(inputs), old.dtype());
    known.insert(value);
    uses[value] += old_uses.at(old);
    if (const std::optional<Value> better = rewriter(value, uses); better && *better != value) {
      for (const Value& made :
           topological_order({*better}, [&](const Value& v) { return known.contains(v); })) {
        if (made->label.empty()) made->label = old->label;
        known.insert(made);
      }
      // A node that gives way to its own operand no longer uses it.
      uses[*better] += old_uses.at(old) - static_cast<int>(std::ranges::count(value->inputs, *better));
      value = *better;
    }
    replacements.emplace(old, std::move(value));
  }
  Graph result = graph;
  for (Port& port : result.outputs) port.value = replacements.at(port.value);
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
  for (const Value& value : topological_order(graph.output_values())) {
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
