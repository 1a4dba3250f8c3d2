#include <algorithm>

#include "passes/passes.h"
#include "passes/patterns.h"
#include "passes/scalars.h"

namespace kiln::passes {
namespace {

/// A Conv or MatMul with constant float weights and no epilogue.
bool is_layer(const Value& value) {
  return (value.as<Conv>() || value.as<MatMul>()) && value.as<Fusable>()->epilogue.empty() &&
         value.input(1)->constant && is_float(value.dtype()) && !is_levels(value.input(1).dtype());
}

/// Whether `values` is one number, or one for each of the layer's output channels.
bool is_per_channel(const Value& values, const Value& layer) {
  if (values.rank() > layer.rank()) return false;
  const int channels = layer.as<Conv>() ? 1 - layer.rank() : -1;
  for (int axis = -values.rank(); axis < 0; ++axis) {
    if (values.dim(axis) != 1 && (axis != channels || values.dim(axis) != layer.dim(axis))) return false;
  }
  return true;
}

/// Whether it turns tiny values into levels. Weights that it multiplied could pass FP16's range.
bool magnifies_to_levels(const Value& scale) {
  static constexpr double kMostFolded = 1024;
  return std::ranges::any_of(topological_order({scale}), [](const Value& part) {
    return part.as<Constant>() && part.as<Constant>()->is_data && number_in(part) > kMostFolded;
  });
}

Value scaled_weights(const Value& layer, Fn fn, const Value& scale) {
  const Value& weights = layer.input(1);
  const Dim count = element_count(scale.shape());
  const auto scaled = [&](const Value& x, Shape shape) {
    return ops::call(fn, {x, ops::reshape(scale, std::move(shape))});
  };
  const Conv* conv = layer.as<Conv>();
  if (!conv || count == 1) return scaled(weights, {count});
  if (!conv->transposed) {
    Shape shape(weights.rank(), 1);
    shape[0] = count;
    return scaled(weights, shape);
  }
  const Dim taps = element_count(Shape(weights.shape().begin() + 2, weights.shape().end()));
  const Shape grouped{conv->groups, floor_div(weights.dim(0), conv->groups), weights.dim(1), taps};
  return ops::reshape(scaled(ops::reshape(weights, grouped), {conv->groups, 1, weights.dim(1), 1}),
                      weights.shape());
}

Pattern shifted(const Pattern& x, const Pattern& bias) { return (x + bias) | (x - bias); }

/// What a node that matched shifted() adds.
Value added_by(const Value& node, const Value& bias) {
  return is_call(node, Fn::Sub) ? ops::call(Fn::Neg, {bias}) : bias;
}

Rule scale_after_layer() {
  const Pattern layer = single_use(Pattern(is_layer)), bias = constant(), scale = constant();
  const Pattern biased = single_use(shifted(layer, bias));
  const Pattern x = layer | biased;
  return {x * scale | x / scale, [=](const Match& m) -> std::optional<Value> {
            const Value old = m[layer];
            // Scaled weights of 16 bits would be rounded again, and might underflow.
            if (old.dtype() != compute_type(old.dtype()) || magnifies_to_levels(m[scale])) return std::nullopt;
            if (!is_per_channel(m[scale], old) || (m[biased] && !is_per_channel(m[bias], old))) {
              return std::nullopt;
            }
            const Fn fn = is_call(m.root(), Fn::Div) ? Fn::Div : Fn::Mul;
            const Value folded = rebuild(old, {old.input(0), scaled_weights(old, fn, m[scale])}, old.dtype());
            return m[biased] ? folded + ops::call(fn, {added_by(m[biased], m[bias]), m[scale]}) : folded;
          }};
}

Rule bias_after_bias() {
  const Pattern layer(is_layer), first = constant(), second = constant();
  const Pattern biased = single_use(shifted(layer, first));
  return {shifted(biased, second), [=](const Match& m) -> std::optional<Value> {
            if (!is_per_channel(m[first], m[layer]) || !is_per_channel(m[second], m[layer]))
              return std::nullopt;
            return m[layer] + (added_by(m[biased], m[first]) + added_by(m.root(), m[second]));
          }};
}

}  // namespace

Graph fold_scales(const Graph& graph) { return apply_rules(graph, {scale_after_layer(), bias_after_bias()}); }

}  // namespace kiln::passes
