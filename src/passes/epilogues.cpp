#include <algorithm>

#include "graph/pattern.h"
#include "ops/ops.h"
#include "passes/editing.h"
#include "passes/formula.h"
#include "passes/passes.h"

namespace kiln::passes {
namespace {

bool is_private(const Value& value, const UseCounts& uses) {
  return !value->constant && use_count(uses, value) == 1;
}

bool is_fusable_type(DType dtype) { return is_f32_or_f16(dtype) || is_levels(dtype); }

bool takes_epilogue(const Value& value, const UseCounts& uses) {
  return value.as<Fusable>() && is_private(value, uses) && is_fusable_type(value.input(0).dtype());
}

/// `layer` with `map`'s formula on `operands` appended to its epilogue.
std::optional<Value> with_epilogue(const Value& layer, const Value& map, const Values& operands) {
  FormulaBuilder builder(layer);
  builder.define(map, map.as<Map>()->expr, operands);
  const auto [expr, extra] = builder.formula_for(map);
  if (extra.size() > kMostOperands || expr.code.size() > kLongestFormula) return std::nullopt;
  if (!std::ranges::all_of(extra, [](const Value& x) { return is_fusable_type(x.dtype()); }))
    return std::nullopt;

  const Fusable& op = *layer.as<Fusable>();
  Values inputs(layer->inputs.begin(), layer->inputs.begin() + static_cast<ptrdiff_t>(op.own_inputs()));
  inputs.insert(inputs.end(), extra.begin(), extra.end());
  return rebuild(recompute(layer, op.with_epilogue(expr), inputs), inputs, map.dtype());
}

/// An operand of a Map on `reshaped`, as the same Map would need it before the Reshape.
std::optional<Value> before_reshape(const Value& operand, const Value& reshaped) {
  const Value& layer = reshaped.input(0);
  // Other layers may not be row-major, so that reshaping the operand would copy it.
  if (!layer.as<MatMul>()) return std::nullopt;
  if (operand.shape() == reshaped.shape()) return ops::reshape(operand, layer.shape());
  const Dim& columns = layer.dim(-1);
  const bool is_row = operand.rank() > 0 && operand.dim(-1) == columns && reshaped.dim(-1) == columns &&
                      element_count(operand.shape()) == columns;
  if (!is_row) return std::nullopt;
  return ops::reshape(operand, {columns});
}

Value before_transpose(const Value& operand, const Value& transposed) {
  const std::vector<int>& permutation = transposed.as<Transpose>()->permutation;
  std::vector<int> inverse(permutation.size());
  for (int axis = 0; axis < transposed.rank(); ++axis) inverse[permutation[axis]] = axis;
  Shape shape(transposed.rank() - operand.rank(), 1);
  shape.insert(shape.end(), operand.shape().begin(), operand.shape().end());
  return ops::transpose(ops::reshape(operand, shape), inverse);
}

std::optional<Value> before_view(const Value& operand, const Value& view) {
  if (operand == view) return view.input(0);
  if (is_literal(operand)) return operand;
  return view.as<Reshape>() ? before_reshape(operand, view) : before_transpose(operand, view);
}

/// Fuses `map`, applied to `operands`, into the layer that `result` is, or shows through at most `views` views.
std::optional<Value> fuse_into(const Value& map, Values operands, const Value& result, const UseCounts& uses,
                               int views = 3) {
  if (takes_epilogue(result, uses)) return with_epilogue(result, map, operands);
  if (views == 0 || !is_private(result, uses) || !(result.as<Reshape>() || result.as<Transpose>()))
    return std::nullopt;
  for (Value& operand : operands) {
    const std::optional<Value> moved = before_view(operand, result);
    if (!moved) return std::nullopt;
    operand = *moved;
  }
  const std::optional<Value> fused = fuse_into(map, std::move(operands), result.input(0), uses, views - 1);
  if (!fused) return std::nullopt;
  return result.as<Reshape>() ? ops::reshape(*fused, result.shape())
                              : ops::transpose(*fused, result.as<Transpose>()->permutation);
}

/// Fuses the Maps that have at most `most_varying` run-time operands.
Graph fuse(const Graph& graph, size_t most_varying) {
  std::unordered_map<Value, int> depths;
  return rewrite(graph, [&](const Value& value, const UseCounts& uses) -> std::optional<Value> {
    Values varying = value->inputs;
    std::erase_if(varying, [](const Value& input) { return input->constant; });
    // The deepest operand is computed last, when the others are already there to be read.
    std::ranges::stable_sort(varying, std::greater(), [&](const Value& input) { return depths[input]; });
    const int depth = varying.empty() ? 0 : depths[varying[0]] + 1;
    depths[value] = depth;

    if (!value.as<Map>() || !is_fusable_type(value.dtype()) || varying.size() > most_varying)
      return std::nullopt;
    for (const Value& operand : varying) {
      if (operand.shape() != value.shape() || (most_varying == 1 && widens_levels(operand, value))) continue;
      if (const std::optional<Value> fused = fuse_into(value, value->inputs, operand, uses)) {
        depths[*fused] = std::max(depths[operand], depth - 1);
        return fused;
      }
    }
    return std::nullopt;
  });
}

}  // namespace

Graph fuse_unary_epilogues(const Graph& graph) { return fuse(graph, 1); }

Graph fuse_epilogues(const Graph& graph) { return fuse(graph, kMostOperands); }

}  // namespace kiln::passes
