#include "passes/scalars.h"

#include <algorithm>
#include <unordered_set>
#include <utility>

#include "ops/evaluate.h"
#include "ops/leaf.h"

namespace kiln::passes {
namespace {

thread_local const ScalarTable* current_table = nullptr;

const ScalarTable::Entry* look_up(const Value& value) {
  return current_table ? current_table->find(value) : nullptr;
}

bool is_scalar(const Value& value) { return value->constant && element_count(value.shape()) == 1; }

bool is_weight(const Value& value) {
  const auto* leaf = value.as<Constant>();
  return leaf && (leaf->is_data || !leaf->weight_name.empty()) && is_float(value.dtype());
}

}  // namespace

ScalarTable::ScalarTable() : outer_(std::exchange(current_table, this)) {}

ScalarTable::~ScalarTable() { current_table = outer_; }

void ScalarTable::learn(const Graph& graph) {
  Values missing = topological_order(graph.output_values());
  std::erase_if(missing, [&](const Value& v) { return v->inputs.empty() || !is_scalar(v) || find(v); });

  std::unordered_set<Value> weighted;
  for (const Value& step : topological_order(missing)) {
    const auto is_weighted = [&](const Value& input) { return weighted.contains(input); };
    if (is_weight(step) || std::ranges::any_of(step->inputs, is_weighted)) weighted.insert(step);
  }
  const std::vector<Tensor> tensors = evaluate(missing, {}, {});
  for (size_t i = 0; i < missing.size(); ++i)
    entries_[missing[i]] = {tensors[i], weighted.contains(missing[i])};
}

const ScalarTable::Entry* ScalarTable::find(const Value& value) const {
  const auto found = entries_.find(value);
  return found == entries_.end() ? nullptr : &found->second;
}

Tensor scalar_tensor(const Value& value) {
  const ScalarTable::Entry* entry = look_up(value);
  return entry ? entry->tensor : evaluate_constant(value);
}

std::optional<double> number_in(const Value& value) {
  const ScalarTable::Entry* entry = look_up(value);
  return entry ? entry->tensor.to_reals()[0] : scalar_value(value);
}

bool comes_from_weights(const Value& value) {
  const ScalarTable::Entry* entry = look_up(value);
  return entry ? entry->from_weights : std::ranges::any_of(topological_order({value}), is_weight);
}

}  // namespace kiln::passes
