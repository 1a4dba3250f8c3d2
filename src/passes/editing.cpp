#include "passes/editing.h"

#include "ops/elementwise.h"

namespace kiln::passes {

bool multiplies_levels(const Value& value) { return value.as<Fusable>() && is_levels(value.input(0).dtype()); }

Value recompute(const Value& value, std::shared_ptr<const Op> op, Values inputs) {
  auto node = std::make_shared<Node>();
  node->op = std::move(op);
  node->inputs = std::move(inputs);
  node->type = value->type;
  node->label = value->label;
  return Value(std::move(node));
}

void Replacements::set(const Value& old, Value replacement) {
  if (replacement->tensor.empty()) replacement->tensor = old->tensor;
  map_[old] = std::move(replacement);
}

void Replacements::keep(const Value& old) {
  Values inputs = (*this)[old->inputs];
  if (inputs != old->inputs) set(old, rebuild(old, std::move(inputs), old.dtype()));
}

Value Replacements::operator[](const Value& old) const {
  const auto found = map_.find(old);
  return found == map_.end() ? old : found->second;
}

Values Replacements::operator[](Values old) const {
  for (Value& value : old) value = (*this)[value];
  return old;
}

Graph Replacements::applied_to(Graph graph) const {
  for (Port& output : graph.outputs) output.value = (*this)[output.value];
  return graph;
}

}  // namespace kiln::passes
