// Activations that are formulas over the scalar functions.
#include "onnx/call.h"
#include "onnx/helpers.h"

namespace kiln::onnx {
namespace {

Value below_zero(const Value& x, const Value& replacement) {
  return where(less(x, scalar_like(x, 0)), replacement, x);
}

Value clamped(Value x, const Value& low, const Value& high) {
  if (low) x = ops::call(Fn::Max, {x, low});
  return high ? ops::call(Fn::Min, {x, high}) : x;
}

Value hard_ramp(const Value& x, double slope, double offset) {
  return clamped(scaled(x, slope) + scalar_like(x, offset), scalar_like(x, 0), scalar_like(x, 1));
}

Value clip_bound(const Call& call, Name name, size_t index) {
  if (call.opset() < 11) return call.has(name) ? scalar_like(call.input(0), call.real(name)) : Value();
  return call.has_elements(index) ? ops::reshape(call.input(index), {}) : Value();
}

Results clip(Call& call) {
  return clamped(call.input(0), clip_bound(call, "min", 1), clip_bound(call, "max", 2));
}

Results celu(Call& call) {
  const Value& x = call.input(0);
  const Value alpha = scalar_like(x, call.real("alpha", 1));
  return below_zero(x, unary(Fn::Expm1, x / alpha) * alpha);
}

Results elu(Call& call) {
  const Value& x = call.input(0);
  return below_zero(x, scaled(unary(Fn::Expm1, x), call.real("alpha", 1)));
}

Results gelu(Call& call) {
  return unary(call.choice<Fn>("approximate", {{"none", Fn::Gelu}, {"tanh", Fn::GeluTanh}}), call.input(0));
}

Results hard_sigmoid(Call& call) {
  return hard_ramp(call.input(0), call.real("alpha", 0.2F), call.real("beta", 0.5F));
}

Results hard_swish(Call& call) { return call.input(0) * hard_ramp(call.input(0), 1.0 / 6, 0.5); }

Results leaky_relu(Call& call) {
  return below_zero(call.input(0), scaled(call.input(0), call.real("alpha", 0.01F)));
}

Results mish(Call& call) { return call.input(0) * unary(Fn::Tanh, unary(Fn::Softplus, call.input(0))); }

Results prelu(Call& call) { return below_zero(call.input(0), call.input(0) * call.input(1)); }

Results selu(Call& call) {
  const Value& x = call.input(0);
  const Value negative = scaled(unary(Fn::Expm1, x), call.real("alpha", 1.6732632F));
  return scaled(below_zero(x, negative), call.real("gamma", 1.050701F));
}

Results shrink(Call& call) {
  const Value& input = call.input(0);
  const Value x = widened(input);
  const Value shrunk = x - scaled(unary(Fn::Sign, x), call.real("bias", 0));
  const Value outside = less(scalar_like(x, call.real("lambd", 0.5F)), unary(Fn::Abs, x));
  return ops::cast(where(outside, shrunk, scalar_like(x, 0)), input.dtype());
}

Results softsign(Call& call) {
  const Value& x = call.input(0);
  return x / (unary(Fn::Abs, x) + scalar_like(x, 1));
}

Results swish(Call& call) {
  return call.input(0) * unary(Fn::Sigmoid, scaled(call.input(0), call.real("alpha", 1)));
}

Results thresholded_relu(Call& call) {
  const Value& x = call.input(0);
  return where(less(scalar_like(x, call.real("alpha", 1)), x), x, scalar_like(x, 0));
}

}  // namespace

Converters activation_converters() {
  return {
      {"Celu", celu},
      {"Clip", clip},
      {"Elu", elu},
      {"Gelu", gelu},
      {"HardSigmoid", hard_sigmoid},
      {"HardSwish", hard_swish},
      {"LeakyRelu", leaky_relu},
      {"Mish", mish},
      {"PRelu", prelu},
      {"Selu", selu},
      {"Shrink", shrink},
      {"Softsign", softsign},
      {"Swish", swish},
      {"ThresholdedRelu", thresholded_relu},
  };
}

}  // namespace kiln::onnx
