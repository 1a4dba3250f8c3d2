// Moves each Dequantize past whatever can work on levels, and above all past the products.
#include <algorithm>

#include "ops/evaluate.h"
#include "passes/editing.h"
#include "passes/passes.h"
#include "passes/patterns.h"
#include "passes/quantizers.h"

namespace kiln::passes {
namespace {

LevelFormat format_at(const Value& dequantized) { return dequantized.as<Dequantize>()->format; }

/// Constant weights as symmetric levels, and scales of the same rank that broadcast to them.
struct LevelWeights {
  Value levels;
  Value scales;
};

bool fits_signed_levels(const Value& bytes, const Value& zero) {
  const double middle = bytes.dtype() == DType::U8 ? 128 : 0;
  if (!zero) return middle == 0;
  return std::ranges::all_of(evaluate_constant(zero).to_reals(), [&](double each) { return each == middle; });
}

std::optional<LevelWeights> level_weights(const Value& weights) {
  if (const Transpose* transpose = weights.as<Transpose>()) {
    const auto before = weights.input(0).as<Transpose>() ? std::nullopt : level_weights(weights.input(0));
    if (!before) return std::nullopt;
    return LevelWeights{ops::transpose(before->levels, transpose->permutation),
                        ops::transpose(before->scales, transpose->permutation)};
  }
  const Pattern bytes(holds_bytes), zero = any(), scales = any();
  const Pattern widened = cast_to(DType::F32, bytes);
  const Pattern centred = (widened - zero) | widened;
  std::optional<LevelWeights> found;
  Match::find(centred * scales, weights, {}, [&](const Match& m) {
    if (m[bytes].shape() != weights.shape() || !fits_signed_levels(m[bytes], m[zero])) return false;
    Shape shape = m[scales].shape();
    shape.insert(shape.begin(), weights.rank() - shape.size(), 1);
    const Value levels = m[bytes].dtype() == DType::I8 ? m[bytes] : m[centred];
    found = {ops::cast(levels, DType::Q8), ops::reshape(m[scales], shape)};
    return true;
  });
  return found;
}

int output_axis_of_weights(const Value& layer) {
  const Conv* conv = layer.as<Conv>();
  return conv == nullptr ? layer.input(1).rank() - 1 : conv->transposed ? 1 : 0;
}

/// Numbers for the weights' output channels, shaped to broadcast to the layer's result.
Value for_result(const Value& layer, Value numbers) {
  const Dim count = element_count(numbers.shape());
  if (count == 1) return ops::reshape(numbers, {});
  const Conv* conv = layer.as<Conv>();
  if (conv == nullptr) return ops::reshape(numbers, {count});
  if (conv->transposed) numbers = ops::expand(ops::reshape(numbers, {1, count}), {conv->groups, count});
  Shape shape(layer.rank() - 1, 1);
  shape[0] = layer.dim(1);
  return ops::reshape(numbers, shape);
}

/// The product of levels, less what their zero point adds to it. Padding must then be at that zero point.
std::optional<Value> centred_sums(const Value& layer, Value levels, const Value& weights, int zero) {
  if (zero == 0) return rebuild(layer, {levels, weights}, DType::F32);
  const Value offset = ops::scalar(zero, DType::F32);
  std::shared_ptr<const Op> op = layer->op;
  if (const Conv* conv = layer.as<Conv>()) {
    if (conv->transposed) return std::nullopt;
    const auto unpadded = std::make_shared<Conv>(*conv);
    Shape before(2, 0), after(2, 0);
    for (WindowAxis& axis : unpadded->window) {
      before.push_back(std::exchange(axis.pad_before, 0));
      after.push_back(std::exchange(axis.pad_after, 0));
    }
    if (before != Shape(layer.rank(), 0) || after != before)
      levels = ops::pad(levels, before, after, scalar::PadMode::Constant, ops::cast(offset, levels.dtype()));
    op = unpadded;
  } else if (weights.rank() != 2) {
    return std::nullopt;
  }
  std::vector<int> depth;
  for (int axis = 0; axis < weights.rank(); ++axis) {
    if (axis != output_axis_of_weights(layer)) depth.push_back(axis);
  }
  const Value totals = ops::reduce(Reduce::Sum, ops::cast(weights, DType::F32), depth);
  return recompute(layer, op, {levels, weights}) + for_result(layer, totals * ops::call(Fn::Neg, {offset}));
}

Rule product_of_levels() {
  const Pattern x = op<Dequantize>(), weights = constant();
  return {op<Conv>({x, weights}) | op<MatMul>({x, weights}), [=](const Match& m) -> std::optional<Value> {
            const Value& layer = m.root();
            const std::optional<LevelWeights> w = level_weights(m[weights]);
            if (!w || element_count(w->scales.shape()) != w->scales.dim(output_axis_of_weights(layer)))
              return std::nullopt;
            const LevelFormat format = format_at(m[x]);
            const std::optional<Value> sums = centred_sums(layer, m[x].input(0), w->levels, format.zero);
            if (!sums) return std::nullopt;
            return *sums * (for_result(layer, w->scales) * scale_constant(format.scale));
          }};
}

Rule pick_levels() {
  const Pattern x = op<Dequantize>();
  return {Pattern(picks_elements, {x}), [=](const Match& m) {
            const LevelFormat format = format_at(m[x]);
            return dequantize(rebuild(m.root(), {m[x].input(0)}, format.dtype), format);
          }};
}

Rule pad_levels() {
  const Pattern x = op<Dequantize>();
  return {op<Pad>({x, number(0)}), [=](const Match& m) {
            const LevelFormat format = format_at(m[x]);
            const Value zero = ops::scalar(format.zero, format.dtype);
            return dequantize(rebuild(m.root(), {m[x].input(0), zero}, format.dtype), format);
          }};
}

Rule concatenate_levels() {
  return {op<Concat>(), [](const Match& m) -> std::optional<Value> {
            const Values& parts = m.root()->inputs;
            Values levels;
            for (const Value& part : parts) {
              if (!part.as<Dequantize>() || format_at(part) != format_at(parts[0])) return std::nullopt;
              levels.push_back(part.input(0));
            }
            return dequantize(rebuild(m.root(), levels, levels[0].dtype()), format_at(parts[0]));
          }};
}

Rule keep_levels() {
  return {op<Quantize>({op<Dequantize>()}),
          [](const Match& m) { return quantize(m.root().input(0), m.root().as<Quantize>()->format); }};
}

}  // namespace

Graph make_integer_products(const Graph& graph) {
  const auto has = [](const Graph& in, auto test) {
    return std::ranges::any_of(topological_order(in.output_values()), test);
  };
  if (!has(graph, holds_bytes)) return graph;
  const Graph moved = apply_rules(find_quantizers(graph), {product_of_levels(), pick_levels(), pad_levels(),
                                                           concatenate_levels(), keep_levels()});
  // With no product to speed up, the formulas stay as the model has them, which is exact to the last bit.
  return has(moved, multiplies_levels) ? spell_quantizers(simplify(moved)) : graph;
}

}  // namespace kiln::passes
