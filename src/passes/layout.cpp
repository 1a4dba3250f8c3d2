#include "passes/layout.h"

#include <algorithm>
#include <unordered_set>

#include "ops/custom.h"
#include "ops/ops.h"
#include "ops/roi_pool.h"
#include "ops/window_gradients.h"

namespace kiln {
namespace {

// With fewer channels a pixel is shorter than a vector, so a stem reads its input as it lies.
constexpr int64_t kFewestVectorChannels = 8;

using Layouts = std::unordered_map<Value, View>;

bool reads_pixels(const Value& node) { return node.as<Conv>() || node.as<RoiPool>(); }

// The order of the operand that spans the most axes. A tie goes to one that is not row-major, because
// that order was chosen for a reason.
AxisOrder inherited_order(const Value& node, const Layouts& layouts, const Bindings& typical) {
  AxisOrder best = row_major_order(node.rank());
  int best_score = -1;
  for (const Value& input : node->inputs) {
    if (input->constant || input.rank() != node.rank()) continue;
    const View& view = layouts.at(input);
    const AxisOrder order = memory_order(view, typical);
    int score = std::ranges::is_sorted(order) ? 0 : 1;
    for (int axis = 0; axis < view.rank(); ++axis) score += moves(view, axis) ? 2 : 0;
    if (score > best_score) {
      best = order;
      best_score = score;
    }
  }
  return best;
}

/// The first operand's order, with the last axis innermost.
AxisOrder order_of_rows(const Value& node, const Layouts& layouts, const Bindings& typical) {
  const Value& rows = node.input(0);
  AxisOrder order = rows->constant ? row_major_order(node.rank()) : memory_order(layouts.at(rows), typical);
  std::ranges::stable_partition(order, [&](int axis) { return axis != node.rank() - 1; });
  return order;
}

AxisOrder order_of(const Value& node, bool feeds_conv, const Layouts& layouts, const Bindings& typical) {
  if (node.as<Input>() || node.as<Custom>()) return row_major_order(node.rank());
  // With one right operand for all the rows, they stay in their order. So do heads that were split from one
  // row of the queries, which are then joined into one again.
  if (node.as<MatMul>() && node.input(1).rank() != 2) return row_major_order(node.rank());
  if (node.as<MatMul>() || (node.as<Attention>() && !feeds_conv)) return order_of_rows(node, layouts, typical);
  if (node.as<WeightGradient>()) return order_with_innermost(node.rank(), 2);
  if (reads_pixels(node) || feeds_conv) return channels_last_order(node.rank());
  if (node.as<Gather>()) return row_major_order(node.rank());
  return inherited_order(node, layouts, typical);
}

}  // namespace

std::optional<int> contiguous_axis_wanted(const Value& node, size_t index) {
  const Value& operand = node.input(index);
  if (reads_pixels(node) && index == 0 && operand.dim(1).highest() >= kFewestVectorChannels) return 1;
  if (node.as<WeightGradient>() && operand.dim(1).highest() >= kFewestVectorChannels) return 1;
  if (const auto* conv = node.as<Conv>(); conv && index == 1 && !operand->constant) {
    const int depth = conv->transposed ? 0 : 1;
    if (operand.dim(depth).highest() >= kFewestVectorChannels * (conv->transposed ? conv->groups : 1))
      return depth;
  }
  if (node.as<Attention>() && index < 3) return operand.rank() - 1;
  return std::nullopt;
}

Layouts preferred_layouts(const Values& nodes, const Bindings& typical) {
  std::unordered_set<Value> feeding_convs;
  std::unordered_map<Value, int> computed_weights;  // And the axis that is summed.
  for (const Value& node : nodes) {
    if (reads_pixels(node) && contiguous_axis_wanted(node, 0)) feeding_convs.insert(node.input(0));
    if (const std::optional<int> axis = node.as<Conv>() ? contiguous_axis_wanted(node, 1) : std::nullopt)
      computed_weights.emplace(node.input(1), *axis);
  }
  Layouts layouts;
  for (const Value& node : nodes) {
    std::optional<View> view;
    if (const auto weights = computed_weights.find(node); weights != computed_weights.end() && node.as<Map>()) {
      view = dense_view(-1, node->type, order_with_innermost(node.rank(), weights->second));
    } else if (!is_view(node)) {
      view = dense_view(-1, node->type, order_of(node, feeding_convs.contains(node), layouts, typical));
    } else if (const Value& operand = node.input(0); operand->constant) {
      view = view_after(node, dense_view(-1, operand->type, row_major_order(operand.rank())));
    } else {
      view = view_after(node, layouts.at(operand));
      // A reshape that must copy may as well give its reader's order.
      if (!view && feeding_convs.contains(node))
        view = dense_view(-1, node->type, channels_last_order(node.rank()));
    }
    layouts.emplace(node, view ? *view : dense_view(-1, node->type, row_major_order(node.rank())));
  }
  return layouts;
}

}  // namespace kiln
