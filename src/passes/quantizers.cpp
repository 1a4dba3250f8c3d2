#include "passes/quantizers.h"

#include <cmath>
#include <map>

#include "ops/host.h"
#include "passes/patterns.h"
#include "passes/scalars.h"

namespace kiln::passes {
namespace {

/// From int8's levels to uint8's.
constexpr int kSignShift = 128;

/// `map` for each element of the one operand, in FP32.
template <class Function>
void transform(const Operands& operands, Function map) {
  const host::Dense<float> values(operands.inputs[0]);
  for (int64_t i = 0; i < values.size(); ++i) values[i] = map(values[i]);
  copy(values.view(), operands.output);
}

/// What QuantizeLinear is imported as, less its last cast.
struct Rounding {
  Pattern x = any(), scale = number(), zero = number(), lowest = number(), highest = number();
  Pattern whole = call(Fn::Round, {x / scale | x});
  Pattern saturated = call(Fn::Min, {call(Fn::Max, {(whole + zero) | whole, lowest}), highest});
};

std::optional<LevelFormat> format_of(DType bytes, const Value& scale, const Value& zero) {
  const double step = scale ? *number_in(scale) : 1, offset = zero ? *number_in(zero) : 0;
  // Padding stores the zero point as a level.
  const double lowest = bytes == DType::U8 ? 0 : -kSignShift;
  const bool is_level = offset == std::floor(offset) && offset >= lowest && offset < lowest + 2 * kSignShift;
  if (!is_level || !std::isnormal(static_cast<float>(1 / step)) || step < 0) return std::nullopt;
  return LevelFormat{bytes == DType::U8 ? DType::UQ8 : DType::Q8, static_cast<float>(step),
                     static_cast<int>(offset)};
}

/// Padding is free where zero is level 0, so the levels are stored in the type that makes it so, if one does.
int shift_for(const LevelFormat& format) {
  if (format.dtype == DType::Q8) return format.zero == -kSignShift ? kSignShift : 0;
  return format.zero == kSignShift ? -kSignShift : 0;
}

LevelFormat shifted_by(LevelFormat format, int shift) {
  if (shift != 0) format.dtype = shift > 0 ? DType::UQ8 : DType::Q8;
  format.zero += shift;
  return format;
}

Value levels_of(const Match& m, const Rounding& rounding, const Value& bytes, int shift, DType dtype) {
  const auto is_limit = [&](const Pattern& bound, bool top) {
    return number_in(m[bound]) == static_cast<double>(host::integer_extreme(bytes.dtype(), top));
  };
  if (m[rounding.saturated] && is_limit(rounding.lowest, false) && is_limit(rounding.highest, true) &&
      m[rounding.x].shape() == bytes.shape() && m[rounding.x].dtype() == DType::F32) {
    if (const auto format = format_of(bytes.dtype(), m[rounding.scale], m[rounding.zero]))
      return quantize(m[rounding.x], shifted_by(*format, shift));
  }
  return ops::cast(ops::cast(bytes, DType::F32) + ops::scalar(shift, DType::F32), dtype);
}

Rule dequantized_bytes() {
  const Rounding rounding;
  const Pattern bytes =
      cast_to(DType::U8, rounding.saturated) | cast_to(DType::I8, rounding.saturated) | Pattern(holds_bytes);
  const Pattern widened = cast_to(DType::F32, bytes), zero = number(), scale = number();
  const auto made = std::make_shared<std::map<std::pair<const Node*, int>, Value>>();
  return {((widened - zero) | widened) * scale, [=](const Match& m) -> std::optional<Value> {
            const auto stored = format_of(m[bytes].dtype(), m[scale], m[zero]);
            if (!stored || m[bytes]->constant) return std::nullopt;
            const int shift = shift_for(*stored);
            const LevelFormat format = shifted_by(*stored, shift);
            Value& levels = (*made)[{m[bytes].get(), shift}];
            if (!levels) levels = levels_of(m, rounding, m[bytes], shift, format.dtype);
            return dequantize(levels, format);
          }};
}

}  // namespace

std::string Quantize::name() const { return "quantize"; }

TensorType Quantize::infer(const Values& inputs, Guards&) const { return {format.dtype, inputs.at(0).shape()}; }

void Quantize::reference(const Operands& operands) const {
  transform(operands, [&](float x) { return x / format.scale + static_cast<float>(format.zero); });
}

std::string Dequantize::name() const { return "dequantize"; }

TensorType Dequantize::infer(const Values& inputs, Guards&) const { return {DType::F32, inputs.at(0).shape()}; }

void Dequantize::reference(const Operands& operands) const {
  transform(operands, [&](float level) { return (level - static_cast<float>(format.zero)) * format.scale; });
}

Value quantize(const Value& x, const LevelFormat& format) {
  const Dequantize* before = x.as<Dequantize>();
  if (before && before->format == format) return x.input(0);
  Quantize op;
  op.format = format;
  return apply_op(std::move(op), {x});
}

Value dequantize(const Value& levels, const LevelFormat& format) {
  Dequantize op;
  op.format = format;
  return apply_op(std::move(op), {levels});
}

Value scale_constant(double value) {
  Constant op;
  op.tensor = Tensor::from_reals(DType::F32, {}, {value});
  op.is_data = true;
  return apply_op(std::move(op), {});
}

Graph find_quantizers(const Graph& graph) { return apply_rules(graph, {dequantized_bytes()}); }

bool picks_elements(const Value& value) {
  if (const Pool* pool = value.as<Pool>()) return pool->kind == Pool::Max;
  if (const Resize* resize = value.as<Resize>())
    return resize->how.interpolation == scalar::Interpolation::Nearest;
  return is_view(value);
}

}  // namespace kiln::passes
