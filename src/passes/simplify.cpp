#include <algorithm>

#include "passes/editing.h"
#include "passes/passes.h"
#include "passes/patterns.h"
#include "passes/scalars.h"

namespace kiln::passes {
namespace {

/// Keeps a long chain of concatenations from taking quadratic time.
constexpr size_t kMostConcatParts = 64;

/// Not a gain or a bias that a refit may change.
Pattern fixed_number(double value) {
  return Pattern([=](const Value& node) { return number_in(node) == value && !comes_from_weights(node); });
}

Rule identity_arithmetic() {
  const Pattern x = any();
  // A scale of 1 stays, because dequantisation is known by its scale.
  const Pattern widened = cast_to(DType::F32, Pattern(holds_bytes));
  const Pattern levels = widened | (widened - any());
  const Pattern one = fixed_number(1), zero = fixed_number(0);
  return {(levels | x) * one | x / one | (x + zero) | (x - zero),
          [=](const Match& m) { return m[x] ? m[x] : m.root(); }};
}

Rule reshape_twice() {
  const Pattern x = any();
  return {op<Reshape>({op<Reshape>({x})}),
          [=](const Match& m) { return ops::reshape(m[x], m.root().shape()); }};
}

Rule transpose_twice() {
  const Pattern x = any();
  const Pattern first = op<Transpose>({x});
  return {op<Transpose>({first}), [=](const Match& m) {
            std::vector<int> permutation = m.root().as<Transpose>()->permutation;
            for (int& axis : permutation) axis = m[first].as<Transpose>()->permutation[axis];
            return ops::transpose(m[x], permutation);
          }};
}

bool broadcasts_to(const Values& operands, const Shape& shape) {
  for (int back = 1; back <= std::ssize(shape); ++back) {
    const auto supplies = [&](const Value& x) {
      return x.rank() >= back && x.dim(-back) == shape.end()[-back];
    };
    if (std::ranges::none_of(operands, supplies)) return false;
  }
  return true;
}

// A Map broadcasts by itself.
Rule expand_before_map() {
  return {op<Map>(), [](const Match& m) -> std::optional<Value> {
            const Value& map = m.root();
            Values operands = map->inputs;
            for (Value& operand : operands) {
              if (!operand.as<Expand>()) continue;
              const Value expanded = operand;
              operand = expanded.input(0);
              if (!broadcasts_to(operands, map.shape())) operand = expanded;
            }
            if (operands == map->inputs) return std::nullopt;
            return rebuild(map, operands, map.dtype());
          }};
}

/// The window that also does `pad`'s work, if it only adds to the spatial axes.
std::optional<Window> padded_window(Window window, const Pad& pad) {
  if (pad.mode != scalar::PadMode::Constant) return std::nullopt;
  for (size_t axis = 0; axis < pad.before.size(); ++axis) {
    const Dim& before = pad.before[axis];
    const Dim& after = pad.after[axis];
    if (before == 0 && after == 0) continue;
    if (axis < 2 || before.lowest() < 0 || after.lowest() < 0) return std::nullopt;
    WindowAxis& along = window[axis - 2];
    along.pad_before = along.pad_before + before;
    along.pad_after = along.pad_after + after;
  }
  return window;
}

Rule pad_before_conv() {
  const Pattern x = any(), weights = any();
  const Pattern pad = op<Pad>({x, number(0)});
  return {op<Conv>({pad, weights}), [=](const Match& m) -> std::optional<Value> {
            auto conv = std::make_shared<Conv>(*m.root().as<Conv>());
            const std::optional<Window> window = padded_window(conv->window, *m[pad].as<Pad>());
            if (conv->transposed || !window || m[x]->constant) return std::nullopt;
            conv->window = *window;
            return recompute(m.root(), conv, {m[x], m[weights]});
          }};
}

Values flattened_parts(const Value& concat, int axis, const UseCounts& uses) {
  Values parts;
  for (const Value& part : concat->inputs) {
    const Concat* inner = part.as<Concat>();
    if (inner && inner->axis == axis && !part->constant && use_count(uses, part) == 1 &&
        parts.size() + part->inputs.size() <= kMostConcatParts) {
      parts.insert(parts.end(), part->inputs.begin(), part->inputs.end());
    } else {
      parts.push_back(part);
    }
  }
  return parts;
}

/// One slice for two that follow each other along `axis` of one source.
std::optional<Value> joined_slices(const Value& left, const Value& right, int axis) {
  const Slice* a = left.as<Slice>();
  const Slice* b = right.as<Slice>();
  if (!a || !b || left.input(0) != right.input(0) || a->axis != axis || b->axis != axis) return std::nullopt;
  if (a->step != 1 || b->step != 1 || a->start + a->length != b->start) return std::nullopt;
  return ops::slice(left.input(0), axis, a->start, a->length + b->length);
}

// YOLO splits a tensor, then concatenates both halves with what it made from them.
Rule concat_parts() {
  return {op<Concat>(), [](const Match& m) -> std::optional<Value> {
            const int axis = m.root().as<Concat>()->axis;
            Values parts;
            for (const Value& part : flattened_parts(m.root(), axis, m.uses())) {
              const auto joined = parts.empty() ? std::nullopt : joined_slices(parts.back(), part, axis);
              if (joined) parts.pop_back();
              parts.push_back(joined.value_or(part));
            }
            if (parts == m.root()->inputs) return std::nullopt;
            return parts.size() == 1 ? parts[0] : rebuild(m.root(), parts, m.root().dtype());
          }};
}

}  // namespace

Graph simplify(const Graph& graph) {
  return apply_rules(graph, {identity_arithmetic(), reshape_twice(), transpose_twice(), expand_before_map(),
                             pad_before_conv(), concat_parts()});
}

}  // namespace kiln::passes
