#include "train/eager.h"

#include "core/tile.h"
#include "graph/walk.h"
#include "ops/evaluate.h"
#include "ops/host.h"
#include "ops/ops.h"
#include "ops/scatter.h"
#include "ops/window_gradients.h"
#include "passes/layout.h"

namespace kiln::train {
namespace {

Array viewed(const Value& node, Array operand) {
  const auto seen = [&] {
    return view_after(node,
                      {0, operand.view.dtype, to_shape(operand.view.shape), to_shape(operand.view.strides)});
  };
  std::optional<View> view = seen();
  if (!view) {
    operand = operand.row_major();
    view = seen();
  }
  const auto& [buffer, dtype, shape, strides, offset] = view.value();
  operand.view = {dtype, evaluate(shape), evaluate(strides),
                  advance(operand.view.data, dtype, offset.constant())};
  return operand;
}

/// Most results lie as the operand that spans the most axes does.
AxisOrder order_for(const Value& node, std::span<const Array> operands) {
  if (node.as<Conv>()) return channels_last_order(node.rank());
  if (node.as<WeightGradient>()) return order_with_innermost(node.rank(), 2);
  if (node.as<PoolGradient>()) return operands.back().order();
  AxisOrder best = row_major_order(node.rank());
  int best_score = 0;
  for (const Array& operand : node.as<MatMul>() || node.as<Gather>() ? operands.first(0) : operands) {
    if (operand.view.rank() != node.rank()) continue;
    const AxisOrder order = operand.order();
    int score = std::ranges::is_sorted(order) ? 0 : 1;
    for (int axis = 0; axis < node.rank(); ++axis)
      score += operand.view.shape[axis] > 1 && operand.view.strides[axis] != 0 ? 2 : 0;
    if (score > best_score) std::tie(best, best_score) = std::pair(order, score);
  }
  return best;
}

/// No fast kernel need allow for an empty operand.
Array from_reference(Site& site, const Value& node, std::span<const Array> operands) {
  Values leaves;
  for (const Array& operand : operands) leaves.push_back(ops::constant(operand.download()));
  return Array::upload(site, evaluate({rebuild(node, leaves, node.dtype())}, {}, {})[0]);
}

Array launched(Site& site, const Value& node, std::vector<Array> operands) {
  if (node.as<Constant>() || node.as<DimValues>()) return Array::upload(site, evaluate_constant(node));
  if (is_view(node)) return viewed(node, std::move(operands[0]));
  Array result = Array::empty(site, node.dtype(), evaluate(node.shape()), order_for(node, operands));
  if (result.view.size() == 0) return result;
  if (const auto* concat = node.as<Concat>()) {
    int64_t start = 0;
    for (const Array& part : operands) {
      part.copy_to(host::sliced(result.view, concat->axis, start, part.view.shape[concat->axis]));
      start += part.view.shape[concat->axis];
    }
    return result;
  }
  if (std::ranges::any_of(operands, [](const Array& operand) { return operand.view.size() == 0; }))
    return from_reference(site, node, operands);

  if (node.as<Scatter>()) std::exchange(operands[0], result).copy_to(result.view);
  std::vector<TensorView> views;
  for (Array& operand : operands) {
    const std::optional<int> axis = contiguous_axis_wanted(node, views.size());
    if (axis && operand.view.strides[*axis] != 1)
      operand = operand.dense(order_with_innermost(operand.view.rank(), *axis));
    views.push_back(operand.view);
  }
  site.workshop->launch(node->op, views, result.view);
  return result;
}

}  // namespace

std::vector<Array> compute(Site& site, const Values& roots, std::span<const Array> inputs) {
  return compute_in_order<Array>(roots, [&](const Value& node, std::vector<Array> operands) {
    const auto* input = node.as<Input>();
    return input != nullptr ? inputs[input->index] : launched(site, node, std::move(operands));
  });
}

}  // namespace kiln::train
