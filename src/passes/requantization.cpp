// Spells Quantize and Dequantize as formulas. The usual layer ends as levels(sum * a + b + residual * c).
#include <algorithm>

#include "passes/editing.h"
#include "passes/patterns.h"
#include "passes/quantizers.h"
#include "passes/scalars.h"

namespace kiln::passes {
namespace {

/// How far back a scale or a Quantize is moved.
constexpr int kFarthest = 8;

class Rescaler {
 public:
  explicit Rescaler(const UseCounts& uses) : uses_(uses) {}

  /// x * factor with no further multiplication during a run, if the constants in x can take it.
  std::optional<Value> absorbed(const Value& x, const Value& factor, bool positive,
                                int reach = kFarthest) const {
    if (x->constant) return x * factor;
    if (reach == 0 || !is_own(x)) return std::nullopt;
    if (is_call(x, Fn::Mul)) {
      for (const size_t side : {1, 0}) {
        if (x.input(side)->constant) return labelled(x.input(1 - side) * (x.input(side) * factor), x);
      }
    }
    const bool keeps_order = is_call(x, Fn::Relu) || is_call(x, Fn::Max) || is_call(x, Fn::Min);
    const bool is_reshape = x.as<Reshape>() && factor.rank() == 0;
    if (!is_call(x, Fn::Add) && !is_call(x, Fn::Sub) && !is_reshape && !(positive && keeps_order))
      return std::nullopt;
    Values terms;
    for (const Value& term : x->inputs) {
      const std::optional<Value> scaled = absorbed(term, factor, positive, reach - 1);
      if (!scaled) return std::nullopt;
      terms.push_back(*scaled);
    }
    return labelled(make_node(x->op, terms), x);
  }

  /// Rounds as early as it can, where the rounding can be part of the kernel that makes the values.
  Value levels(const Value& x, const LevelFormat& format, int reach = kFarthest) const {
    if (reach > 0 && is_own(x) && (x.as<Concat>() || (picks_elements(x) && is_own(x.input(0))))) {
      Values parts;
      for (const Value& part : x->inputs) parts.push_back(levels(part, format, reach - 1));
      return rebuild(x, parts, format.dtype);
    }
    if (const std::optional<Value> direct = stored_as_levels(x, format)) return *direct;
    // Saturation does the work of a ReLU.
    const bool clips = format.dtype == DType::UQ8 && format.zero == 0 && is_call(x, Fn::Relu) && is_own(x);
    const Value& source = clips ? x.input(0) : x;
    const Value factor = scale_constant(1.0 / format.scale);
    Value scaled = absorbed(source, factor, true).value_or(source * factor);
    if (format.zero != 0) scaled = scaled + scale_constant(format.zero);
    return ops::cast(scaled, format.dtype);
  }

 private:
  bool is_own(const Value& x) const { return !x->constant && use_count(uses_, x) == 1; }

  static Value labelled(Value value, const Value& as) {
    value->label = as->label;
    return value;
  }

  /// For the linear kernels that take no epilogue.
  std::optional<Value> stored_as_levels(const Value& x, const LevelFormat& format) const {
    if (format.zero != 0 || !is_own(x)) return std::nullopt;
    if (const Attention* attention = x.as<Attention>()) {
      const auto amplified = std::make_shared<Attention>(*attention);
      amplified->gain /= format.scale;
      return rebuild(recompute(x, amplified, x->inputs), x->inputs, format.dtype);
    }
    if (!x.as<Resize>() && !x.as<Pool>()) return std::nullopt;
    const std::optional<Value> scaled = absorbed(x.input(0), scale_constant(1.0 / format.scale), true);
    return scaled ? std::optional(rebuild(x, {*scaled}, format.dtype)) : std::nullopt;
  }

  const UseCounts& uses_;
};

bool becomes_formula(const Value& value) {
  return value.as<Map>() || value.as<Quantize>() || value.as<Concat>();
}

/// Each formula gets its own, so that it can read the levels themselves.
Graph spell_dequantizers(const Graph& graph) {
  Replacements replacements;
  std::unordered_map<Value, std::array<Value, 2>> constants;
  const auto spelled = [&](const Value& node) {
    const auto& [scale, zero] = constants.at(node);
    const Value levels = ops::cast(replacements[node.input(0)], DType::F32);
    const Value result = (zero ? levels + zero : levels) * scale;
    for (Value made = result; made != levels.input(0); made = made.input(0)) made->label = node->label;
    return result;
  };
  for (const Value& value : topological_order(graph.output_values())) {
    if (const Dequantize* op = value.as<Dequantize>()) {
      constants[value] = {scale_constant(op->format.scale),
                          op->format.zero != 0 ? scale_constant(-op->format.zero) : Value()};
      replacements.set(value, spelled(value));
    } else if (becomes_formula(value) && std::ranges::any_of(value->inputs, &Value::as<Dequantize>)) {
      Values inputs = value->inputs;
      for (Value& input : inputs) input = input.as<Dequantize>() ? spelled(input) : replacements[input];
      replacements.set(value, rebuild(value, inputs, value.dtype()));
    } else {
      replacements.keep(value);
    }
  }
  return replacements.applied_to(graph);
}

/// Such as a BatchNorm's, which cannot go into weights that are levels.
Rule scale_after_scale() {
  const Pattern x = any(), factor = constant();
  return {
      x * factor, [=](const Match& m) -> std::optional<Value> {
        if (m.root().dtype() != DType::F32 || element_count(m[factor].shape()) == element_count(m[x].shape()))
          return std::nullopt;
        return Rescaler(m.uses()).absorbed(m[x], m[factor], false);
      }};
}

Rule shift_after_shift() {
  const Pattern x = any(), first = constant(), second = constant();
  return {single_use(x + first) + second, [=](const Match& m) -> std::optional<Value> {
            if (m.root().dtype() != DType::F32 || m[x]->constant) return std::nullopt;
            return m[x] + (m[first] + m[second]);
          }};
}

/// A zero point's correction comes before the scale, where it would cost an addition of its own.
Rule scale_before_shift() {
  const Pattern sums(multiplies_levels);
  const Pattern shift = constant(), factor = constant();
  return {single_use(sums + shift) * factor,
          [=](const Match& m) { return m[sums] * m[factor] + m[shift] * m[factor]; }};
}

Rule requantize() {
  return {op<Quantize>(), [](const Match& m) {
            return Rescaler(m.uses()).levels(m.root().input(0), m.root().as<Quantize>()->format);
          }};
}

}  // namespace

Graph spell_quantizers(const Graph& graph) {
  const Graph scaled = apply_rules(spell_dequantizers(graph), {scale_before_shift(), scale_after_scale()});
  return apply_rules(apply_rules(scaled, {requantize()}), {shift_after_shift()});
}

}  // namespace kiln::passes
