#include <algorithm>

#include "graph/pattern.h"
#include "ops/formula_sum.h"
#include "ops/ops.h"
#include "ops/window_gradients.h"
#include "passes/training.h"

namespace kiln::passes {
namespace {

int64_t static_count(const Value& value) { return element_count(value.shape()).constant(); }

std::optional<Value> split_weight_gradient(const Value& node, int64_t width, bool always) {
  constexpr int64_t kTile = 128, kThreadsForTile = 1024;
  WeightGradient split = *node.as<WeightGradient>();
  const int64_t weights = static_count(node);
  if (weights == 0) return std::nullopt;
  const int64_t filters = node.dim(1).constant();
  const int64_t pixels = static_count(node.input(1)) / filters;
  // One thread sums each weight of a depthwise filter, and a block each tile of any other.
  const bool depthwise = split.groups > 1 && node.dim(2) == 1;
  const int64_t tiles = split.groups * ceil_div(filters / split.groups, kTile).constant() *
                        ceil_div(weights / filters, kTile).constant();
  split.parts = depthwise ? std::min(width / weights, pixels / 64)
                          : std::min(width / kThreadsForTile / tiles, pixels / 256);
  if (split.parts < 2 && !always) return std::nullopt;
  split.parts = std::max<int64_t>(split.parts, 2);
  return ops::reduce(Reduce::Sum, apply_op(std::move(split), node->inputs), {0});
}

int64_t greatest_divisor(int64_t number, int64_t most) {
  while (number % most != 0) --most;
  return most;
}

/// Sums `x` as `reduce` does, but over `axes` of `shape`. With `fuses`, it takes in the formula that makes `x`.
Value first_sum(const Reduce& reduce, const Value& x, bool fuses, const Shape& shape,
                const std::vector<int>& axes) {
  if (!fuses) return ops::reduce(reduce.kind, ops::reshape(x, shape), axes);
  FormulaSum sum;
  sum.expr = x.as<Map>()->expr;
  sum.axes = axes;
  sum.averages = reduce.kind == Reduce::Mean;
  Values operands = x->inputs;
  // The largest operand's layout decides the kernel's.
  const auto largest = std::ranges::max_element(operands, {}, static_count) - operands.begin();
  std::swap(operands[0], operands[largest]);
  for (Instr& instr : sum.expr.code) {
    if (instr.fn == Fn::Operand && (instr.integer == 0 || instr.integer == largest))
      instr.integer = largest - instr.integer;
  }
  for (Value& operand : operands) operand = ops::reshape(ops::expand(operand, x.shape()), shape);
  return apply_op(std::move(sum), operands);
}

/// The first step keeps the outermost of the reduced axes, or a factor of one.
std::optional<Value> split_reduction(const Value& node, int64_t width, bool fuses) {
  constexpr int64_t kLongestWhole = 2048, kShortestPart = 128;
  const Reduce& reduce = *node.as<Reduce>();
  const int64_t results = static_count(node);
  const int64_t terms = results == 0 ? 0 : static_count(node.input(0)) / results;
  int64_t parts = terms <= kLongestWhole ? 1 : std::min(terms / kShortestPart, width / 8 / results);
  Shape shape;
  std::vector<int> first, second;
  for (int axis = 0; axis < node.rank(); ++axis) {
    int64_t size = node.input(0).dim(axis).constant();
    if (std::ranges::count(reduce.axes, axis) > 0) {
      if (const int64_t kept = parts > 1 ? greatest_divisor(size, std::min(size, parts)) : 1; kept > 1) {
        second.push_back(static_cast<int>(shape.size()));
        shape.emplace_back(kept);
        size /= kept;
        parts /= kept;
      }
      first.push_back(static_cast<int>(shape.size()));
    }
    shape.emplace_back(size);
  }
  if (second.empty() && !fuses) return std::nullopt;
  const Value partial = first_sum(reduce, node.input(0), fuses, shape, first);
  return second.empty() ? partial : ops::reshape(ops::reduce(reduce.kind, partial, second), node.shape());
}

}  // namespace

Graph split_long_sums(const Graph& graph, int64_t width, bool for_any_shape) {
  return rewrite(graph, [&](const Value& node, const UseCounts& uses) -> std::optional<Value> {
    if (node.as<WeightGradient>()) return split_weight_gradient(node, width, for_any_shape);
    const auto* reduce = node.as<Reduce>();
    // A narrower type would round the partial sums.
    if (!reduce || reduce->kind > Reduce::Mean || node.dtype() != DType::F32) return std::nullopt;
    const Value& x = node.input(0);
    const bool fuses = x.as<Map>() && !x->constant && use_count(uses, x) == 1 && static_count(x) > 0;
    if (!for_any_shape) return split_reduction(node, width, fuses);
    const std::vector<int>& axes = reduce->axes;
    if (axes.size() < 2) return std::nullopt;
    return ops::reduce(reduce->kind, ops::reduce(reduce->kind, node.input(0), {axes.begin() + 1, axes.end()}),
                       {axes[0]});
  });
}

}  // namespace kiln::passes
