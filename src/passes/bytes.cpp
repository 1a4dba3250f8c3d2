// Differences of 8-bit integers are exact in FP32, TF32 and FP16, and so are FP32 sums of their products up
// to 2^24. Past that, a sum that is to become a float anyway differs only by FP32's rounding.
#include <unordered_map>

#include "ops/host.h"
#include "passes/editing.h"
#include "passes/passes.h"
#include "passes/patterns.h"
#include "passes/scalars.h"

namespace kiln::passes {
namespace {

Pattern centred_bytes() {
  const auto widened = [] { return cast_to(DType::I32, Pattern(holds_bytes)); };
  return widened() | (widened() - widened());
}

Rule product_of_bytes() {
  const Pattern a = centred_bytes(), b = centred_bytes();
  const Pattern layer = op<Conv>({a, b}) | op<MatMul>({a, b});
  // Layers that read one tensor share its conversion.
  const auto made = std::make_shared<std::unordered_map<Value, Value>>();
  const auto as_floats = [made](const Value& factor) {
    const auto convert = [](const Value& cast) { return ops::cast(cast.input(0), DType::F32); };
    Value& result = (*made)[factor];
    if (!result) {
      result = is_call(factor, Fn::Sub) ? convert(factor.input(0)) - convert(factor.input(1)) : convert(factor);
    }
    return result;
  };
  return {cast_to(DType::F32, layer),
          [=](const Match& m) { return rebuild(m[layer], {as_floats(m[a]), as_floats(m[b])}, DType::F32); }};
}

bool is_whole(const Value& value) {
  if (is_call(value, Fn::Round)) return true;
  if (is_call(value, Fn::Cast)) return holds_bytes(value.input(0));
  return is_call(value, Fn::Add) && std::ranges::all_of(value->inputs, [](const Value& term) {
           return !is_call(term, Fn::Add) && is_whole(term);
         });
}

/// Whether `bytes` is a Cast that changes nothing, of floats that were rounded and saturated for it.
bool is_exact_cast(const Value& bytes) {
  const auto is_bound = [&](const Value& value, Fn fn) {
    const auto limit = static_cast<double>(host::integer_extreme(bytes.dtype(), fn == Fn::Min));
    return is_call(value, fn) && number_in(value.input(1)) == limit;
  };
  if (!holds_bytes(bytes) || !is_call(bytes, Fn::Cast)) return false;
  const Value& level = bytes.input(0);
  return is_bound(level, Fn::Min) && is_bound(level.input(0), Fn::Max) && is_whole(level.input(0).input(0));
}

}  // namespace

Graph multiply_bytes_as_floats(const Graph& graph) { return apply_rules(graph, {product_of_bytes()}); }

Graph skip_byte_casts(const Graph& graph) {
  // The test is on the graph as given, because skipping a zero point's cast hides that it is whole.
  Replacements replacements;
  for (const Value& value : topological_order(graph.output_values())) {
    const bool returns = !value->constant && is_call(value, Fn::Cast) && is_exact_cast(value.input(0)) &&
                         value.input(0).input(0).dtype() == value.dtype();
    if (returns) {
      replacements.set(value, replacements[value.input(0).input(0)]);
    } else {
      replacements.keep(value);
    }
  }
  return replacements.applied_to(graph);
}

}  // namespace kiln::passes
