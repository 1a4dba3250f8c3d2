#include <algorithm>
#include <cmath>

#include "passes/editing.h"
#include "passes/passes.h"
#include "passes/patterns.h"
#include "passes/scalars.h"

namespace kiln::passes {
namespace {

/// How many nodes the search may pass on its way back to a matrix product or a scale.
constexpr int kDeepestSearch = 6;

/// Absorbs any score that is added to it, as if it had replaced the score.
constexpr double kAbsorbingMask = -1e30;

/// value * scale
struct Scaled {
  Value value;
  double scale = 1;
};

/// scale * q keys + mask
struct Scores {
  Value q;
  Value keys;  ///< [..., D, Sk]
  double scale = 1;
  Value mask;
};

/// Reads x * c, c * x or x / c, for a positive number c.
std::optional<Scaled> as_scaled(const Value& value) {
  const bool divides = is_call(value, Fn::Div);
  if (value->constant || (!divides && !is_call(value, Fn::Mul))) return std::nullopt;
  const size_t side = !divides && value.input(0)->constant ? 1 : 0;
  const Value& x = value.input(side);
  const std::optional<double> c = number_in(value.input(1 - side));
  if (!c || !std::isnormal(*c) || *c < 0 || x.shape() != value.shape()) return std::nullopt;
  return Scaled{x, divides ? 1 / *c : *c};
}

/// Takes the scales out of q or k, also from behind the views that split it into heads.
Scaled unscaled(const Value& value, const UseCounts& uses, int depth = kDeepestSearch) {
  if (depth == 0 || value->constant || use_count(uses, value) != 1) return {value};
  if (const auto scaled = as_scaled(value)) {
    const Scaled inner = unscaled(scaled->value, uses, depth - 1);
    return {inner.value, inner.scale * scaled->scale};
  }
  if (!value.as<Transpose>() && !value.as<Reshape>()) return {value};
  const Scaled inner = unscaled(value.input(0), uses, depth - 1);
  if (inner.value == value.input(0)) return {value};
  return {rebuild(value, {inner.value}, value.dtype()), inner.scale};
}

bool is_float_cast(const Value& value) {
  return is_call(value, Fn::Cast) && is_f32_or_f16(value.dtype()) && is_f32_or_f16(value.input(0).dtype());
}

/// Whether masking `scores` to give `result` repeats a row or a column of them.
bool stretches(const Value& scores, const Value& result) {
  const auto along = [&](int axis) { return scores.dim(axis) == 1 && result.dim(axis) != 1; };
  return scores.rank() < 2 || along(-1) || along(-2);
}

/// Whether a score of `fill` gets no weight beside any real one.
bool hides(double fill, DType dtype) { return fill <= (dtype == DType::F16 ? -6e4 : -1e9); }

std::optional<Scores> read_scores(const Value& value, const UseCounts& uses, int depth = kDeepestSearch);

std::optional<Scores> read_added_mask(const Value& sum, const UseCounts& uses, int depth) {
  for (const size_t side : {0, 1}) {
    if (stretches(sum.input(side), sum)) continue;
    std::optional<Scores> scores = read_scores(sum.input(side), uses, depth);
    if (!scores) continue;
    const Value& mask = sum.input(1 - side);
    scores->mask = scores->mask ? ops::cast(scores->mask, DType::F32) + ops::cast(mask, DType::F32) : mask;
    return scores;
  }
  return std::nullopt;
}

std::optional<Scores> read_selected_mask(const Value& where, const UseCounts& uses, int depth) {
  const size_t side = where.input(1)->constant ? 2 : 1;
  const std::optional<double> fill = number_in(where.input(3 - side));
  if (!fill || !hides(*fill, where.dtype()) || stretches(where.input(side), where)) return std::nullopt;
  std::optional<Scores> scores = read_scores(where.input(side), uses, depth);
  if (!scores) return std::nullopt;
  Values operands = where->inputs;
  operands[side] = scores->mask ? ops::cast(scores->mask, DType::F32) : ops::scalar(0, DType::F32);
  operands[3 - side] = ops::scalar(std::min(*fill, kAbsorbingMask), DType::F32);
  scores->mask = ops::call(Fn::Where, operands);
  return scores;
}

std::optional<Scores> read_scores(const Value& value, const UseCounts& uses, int depth) {
  if (depth == 0 || value->constant || use_count(uses, value) != 1) return std::nullopt;
  if (const MatMul* matmul = value.as<MatMul>(); matmul && matmul->epilogue.empty()) {
    const Scaled q = unscaled(value.input(0), uses), keys = unscaled(value.input(1), uses);
    return Scores{q.value, keys.value, q.scale * keys.scale};
  }
  if (const auto scaled = as_scaled(value)) {
    std::optional<Scores> scores = read_scores(scaled->value, uses, depth - 1);
    if (!scores) return std::nullopt;
    scores->scale *= scaled->scale;
    if (scores->mask) scores->mask = scores->mask * ops::scalar(scaled->scale, scores->mask.dtype());
    return scores;
  }
  if (is_float_cast(value)) return read_scores(value.input(0), uses, depth - 1);
  if (is_call(value, Fn::Add)) return read_added_mask(value, uses, depth - 1);
  if (is_call(value, Fn::Where)) return read_selected_mask(value, uses, depth - 1);
  return std::nullopt;
}

bool is_head_size(const Dim& size) {
  return size.is_constant() && size.constant() > 0 && size.constant() <= Attention::kLargestHead;
}

Value with_leading_axes_of(const Value& result, const Value& matrices) {
  Shape shape(result.shape().begin(), result.shape().end() - 2);
  shape.insert(shape.end(), {matrices.dim(-2), matrices.dim(-1)});
  return ops::expand(matrices, shape);
}

std::optional<Value> attend(const Value& result, const Scores& scores, const Value& v, bool zero_masked_rows) {
  auto attention = std::make_shared<Attention>();
  attention->scale = static_cast<float>(scores.scale);
  attention->zero_masked_rows = zero_masked_rows;
  const bool fits = is_f32_or_f16(v.dtype()) && scores.q.dtype() == v.dtype() && is_head_size(v.dim(-1)) &&
                    is_head_size(scores.q.dim(-1)) && is_head_size(scores.keys.dim(-2));
  if (!fits || !std::isnormal(attention->scale)) return std::nullopt;

  Values operands{scores.q, ops::transpose_matrices(scores.keys), v};
  for (Value& operand : operands) operand = with_leading_axes_of(result, operand);
  if (scores.mask) operands.push_back(scores.mask);
  return recompute(result, attention, operands);
}

Pattern row_softmax(const Pattern& x) {
  const auto test = [](const Value& value) {
    const Softmax* softmax = value.as<Softmax>();
    return softmax && !softmax->log && softmax->axis == value.rank() - 1;
  };
  return {test, {x}};
}

Pattern maybe_cast(const Pattern& x) { return x | Pattern(is_float_cast, {single_use(x)}); }

Rule attention() {
  const Pattern scores = any(), v = any();
  const Pattern weights = maybe_cast(row_softmax(scores));
  // PyTorch gives zeros for a query that sees no key.
  const Pattern zeroed = call(Fn::Where, {single_use(call(Fn::IsNan, {weights})), number(0), used(2, weights)});
  return {op<MatMul>({single_use(weights | maybe_cast(zeroed)), v}),
          [=](const Match& m) -> std::optional<Value> {
            const std::optional<Scores> found = read_scores(m[scores], m.uses());
            if (!found || !m.root().as<MatMul>()->epilogue.empty()) return std::nullopt;
            return attend(m.root(), *found, m[v], static_cast<bool>(m[zeroed]));
          }};
}

// Convolutional networks keep the features before the positions, and so multiply the other way round.
Rule transposed_attention() {
  const Pattern scores = any(), v = any();
  const Pattern turned = single_use(op<Transpose>({single_use(row_softmax(scores))}));
  return {op<MatMul>({v, turned}), [=](const Match& m) -> std::optional<Value> {
            const Value weights = m[turned].input(0);
            const std::optional<Scores> found = read_scores(m[scores], m.uses());
            if (!found || !m.root().as<MatMul>()->epilogue.empty() || weights.rank() < 2 ||
                m[turned].as<Transpose>()->permutation !=
                    ops::transpose_matrices(weights).as<Transpose>()->permutation) {
              return std::nullopt;
            }
            const Value values = ops::transpose_matrices(m[v]);
            const std::optional<Value> mixed = attend(ops::transpose_matrices(m.root()), *found, values, false);
            return mixed ? std::optional(ops::transpose_matrices(*mixed)) : std::nullopt;
          }};
}

}  // namespace

Graph recognize_attention(const Graph& graph) {
  return apply_rules(graph, {attention(), transposed_attention()});
}

}  // namespace kiln::passes
