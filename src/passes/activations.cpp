#include <numbers>

#include "passes/passes.h"
#include "passes/patterns.h"

namespace kiln::passes {
namespace {

using std::numbers::sqrt2;

Pattern real() {
  return Pattern([](const Value& value) { return is_float(value.dtype()); });
}

Rule becomes(const Pattern& pattern, Fn fn, const Pattern& x) {
  return {pattern, [=](const Match& m) { return ops::call(fn, {m[x]}); }};
}

Rule square() {
  const Pattern x = any();
  return {pow(x, number(2)), [=](const Match& m) { return m[x] * m[x]; }};
}

Rule cube() {
  const Pattern x = any();
  return {pow(x, number(3)), [=](const Match& m) { return m[x] * m[x] * m[x]; }};
}

Rule square_root() {
  const Pattern x = real();
  return becomes(pow(x, number(0.5)), Fn::Sqrt, x);
}

// Exporters spell SiLU as two nodes.
Rule silu() {
  const Pattern x = any();
  return becomes(x * sigmoid(x), Fn::Silu, x);
}

/// x * (1 + curve) / 2
Pattern gated(const Pattern& x, const Pattern& curve) {
  const Pattern gate = number(1) + curve;
  return product(x, gate, number(0.5)) | x * gate / number(2) | x * (gate / number(2)) | x / number(2) * gate |
         x * (number(0.5) + number(0.5) * curve);
}

Rule gelu() {
  const Pattern x = any();
  return becomes(gated(x, erf(x / about(sqrt2) | x * about(1 / sqrt2))), Fn::Gelu, x);
}

Rule gelu_tanh() {
  const Pattern x = any();
  const Pattern outer = about(sqrt2 * std::numbers::inv_sqrtpi), inner = about(0.044715);
  const Pattern cubic = inner * (x * x * x) | product(inner, x, x) * x | (inner * x) * (x * x);
  const Pattern argument = outer * (x + cubic) | product(outer, x, number(1) + product(inner, x, x));
  return becomes(gated(x, tanh(argument)), Fn::GeluTanh, x);
}

}  // namespace

Graph recognize_activations(const Graph& graph) {
  return apply_rules(graph, {square(), cube(), square_root(), silu(), gelu(), gelu_tanh()});
}

}  // namespace kiln::passes
