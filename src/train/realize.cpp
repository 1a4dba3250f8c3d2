#include "train/realize.h"

#include "ops/ops.h"
#include "passes/passes.h"
#include "passes/training.h"
#include "train/eager.h"
#include "train/trace.h"

namespace kiln::train {
namespace {

Graph graph_of(const Values& roots) {
  Graph graph;
  for (const Value& root : roots) graph.outputs.push_back({{}, root});
  return graph;
}

/// Runs only the passes that have something to do, since most operations are one primitive.
Values ready_to_launch(Values roots, int64_t width) {
  bool has_batch_norm = false, has_sum = false;
  for (const Value& node : topological_order(roots)) {
    has_batch_norm |= node.as<BatchNorm>() != nullptr;
    has_sum |= !node.as<Map>() && !is_view(node) && !node->inputs.empty();
  }
  if (has_batch_norm) roots = passes::expand_batch_norms(graph_of(roots)).output_values();
  if (has_sum && width > 0) roots = passes::split_long_sums(graph_of(roots), width, true).output_values();
  return fused(roots);
}

}  // namespace

std::vector<Content> realize(Site& site, const Values& roots, std::span<const Content> operands) {
  if (Trace::current() != nullptr) {
    std::unordered_map<Value, Value> real;
    for (const Value& node : topological_order(roots)) {
      if (const auto* input = node.as<Input>()) real[node] = std::get<Value>(operands[input->index]);
    }
    const Values added = substituted(roots, real);
    return {added.begin(), added.end()};
  }
  std::vector<Array> arrays;
  arrays.reserve(operands.size());
  for (const Content& operand : operands) arrays.push_back(std::get<Array>(operand));
  const std::vector<Array> results = compute(site, ready_to_launch(roots, site.workshop->width()), arrays);
  return {results.begin(), results.end()};
}

Value stand_in(int index, const Content& content) {
  if (const auto* value = std::get_if<Value>(&content))
    return ops::input(index, value->dtype(), value->shape());
  const TensorView& view = std::get<Array>(content).view;
  return ops::input(index, view.dtype, to_shape(view.shape));
}

Values fused(const Values& roots) {
  // A Map with no neighbour still takes in its scalars.
  const auto can_grow = [](const Value& node) {
    return node.as<Map>() && std::ranges::any_of(node->inputs, [](const Value& input) {
             return input.as<Map>() || input->constant;
           });
  };
  return std::ranges::any_of(topological_order(roots), can_grow)
             ? passes::fuse_chains(graph_of(roots)).output_values()
             : roots;
}

Values substituted(const Values& roots, const std::unordered_map<Value, Value>& replacements) {
  std::unordered_map<Value, Value> rebuilt = replacements;
  const auto replaced = [&](Values values) {
    for (Value& value : values) value = rebuilt.at(value);
    return values;
  };
  for (const Value& node :
       topological_order(roots, [&](const Value& value) { return replacements.contains(value); })) {
    const Values inputs = replaced(node->inputs);
    rebuilt[node] = inputs == node->inputs ? node : rebuild(node, inputs, node.dtype());
  }
  return replaced(roots);
}

bool holds_nan(Site& site, const Content& content) {
  const auto* array = std::get_if<Array>(&content);
  if (array == nullptr || !is_float(array->view.dtype)) return false;
  const Value flags = ops::cast(ops::call(Fn::IsNan, {stand_in(0, content)}), DType::F32);
  const Value count = ops::reduce(Reduce::Sum, ops::reshape(flags, {array->view.size()}), {0});
  return compute(site, fused({count}), {array, 1})[0].download().to_reals()[0] > 0;
}

}  // namespace kiln::train
