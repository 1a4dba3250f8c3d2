// Sizes, views, and the other primitives that only move elements.
#include <algorithm>
#include <array>

#include "core/dim_formula.h"
#include "onnx/export/spelling.h"
#include "onnx/helpers.h"
#include "ops/require.h"
#include "ops/scatter.h"

namespace kiln::onnx {
namespace {

/// A size that is not fixed, as a vector of one element.
Spelling size_spelling(const Dim& size, const Graph& graph) {
  const DimFormula formula = DimFormula::of(size);
  if (formula.kind == DimFormula::Symbol) {
    const Symbol& symbol = graph.symbols[formula.number];
    return Spelling{"Shape", {graph.inputs[symbol.input].value}}
        .integer("start", symbol.index)
        .integer("end", symbol.index + 1);
  }
  Shape symbols;
  for (const Symbol& symbol : graph.symbols)
    symbols.push_back(graph.inputs[symbol.input].value.dim(symbol.index));
  const Dim left = formula.operands[0].with(symbols), right = formula.operands[1].with(symbols);
  const Value a = size_list({left}), b = size_list({right});
  switch (formula.kind) {
    case DimFormula::Sum: return {"Add", {a, b}};
    case DimFormula::Product: return {"Mul", {a, b}};
    case DimFormula::Min: return {"Min", {a, b}};
    case DimFormula::Max: return {"Max", {a, b}};
    default:  // Div rounds toward zero.
      return {"Div", {left.lowest() >= 0 && right.lowest() >= 0 ? a : a - ops::call(Fn::Mod, {a, b}), b}};
  }
}

Spelling sizes_spelling(const DimValues& op, const Graph& graph) {
  if (op.dtype != DType::I64 || op.shape.size() != 1 || is_static(op.values))
    return Spelling::as(ops::cast(ops::reshape(size_list(op.values), to_shape(op.shape)), op.dtype));
  if (op.values.size() == 1) return size_spelling(op.values[0], graph);
  Values parts;
  for (const Dim& size : op.values) parts.push_back(size_list({size}));
  return Spelling{"Concat", parts}.integer("axis", 0);
}

/// Where it can, it leaves the sizes that are not fixed for the runtime to find.
Spelling reshape_spelling(const Value& value) {
  const Value& x = value.input(0);
  Shape sizes = value.shape();
  if (value.rank() == 2 && x.rank() > 2 && sizes[0] == x.dim(0) && sizes[0].lowest() >= 1)
    return {"Flatten", {x}};
  if (std::ranges::any_of(sizes, [](const Dim& size) { return size.lowest() < 1; }))
    return Spelling{"Reshape", {x, size_list(sizes)}}.integer("allowzero", 1);
  for (int axis = 0; axis < std::min(x.rank(), value.rank()); ++axis) {
    if (!sizes[axis].is_constant() && sizes[axis] == x.dim(axis)) sizes[axis] = 0;
  }
  const auto varies = [](const Dim& size) { return !size.is_constant(); };
  if (std::ranges::count_if(sizes, varies) == 1) *std::ranges::find_if(sizes, varies) = -1;
  return {"Reshape", {x, size_list(sizes)}};
}

Spelling slice_spelling(const Slice& op, const Value& x) {
  const Dim& size = x.dim(op.axis);
  // ONNX counts a negative place from the end, which often makes it a fixed number.
  const auto place = [&](const Dim& at) {
    const Dim from_end = at - size;
    if (at.is_constant() || !from_end.is_constant()) return at;
    return from_end.constant() < 0 ? from_end : Dim(INT64_MAX);
  };
  const Dim end = op.start + op.length * op.step;
  const Dim stop = op.step > 0 || end.lowest() >= 0 ? place(end) : end.is_constant() ? INT64_MIN : end - size;
  return {"Slice",
          {x, size_list({place(op.start)}), size_list({stop}), size_list({op.axis}), size_list({op.step})}};
}

Spelling expand_spelling(const Value& value) {
  const Value& x = value.input(0);
  Shape sizes = value.shape();
  for (int back = 1; back <= x.rank(); ++back) {
    if (x.dim(-back) != 1) sizes[sizes.size() - back] = 1;
  }
  return {"Expand", {x, size_list(sizes)}};
}

Spelling pad_spelling(const Pad& op, const Value& value) {
  constexpr std::array kModes{"constant", "reflect", "edge", "wrap"};
  const Value filler = op.mode == scalar::PadMode::Constant ? value.input(1) : Value();
  return Spelling{"Pad", {value.input(0), size_list(joined(op.before, op.after)), filler}}
      .text("mode", kModes.at(static_cast<size_t>(op.mode)))
      .since(op.mode == scalar::PadMode::Wrap ? 19 : 0);
}

Value wide_places(const Value& indices) {
  return indices.dtype() == DType::I32 ? indices : ops::cast(indices, DType::I64);
}

/// Indices that differ only along the axis pick whole slices.
Spelling gather_spelling(const Gather& op, const Value& value) {
  const Value& data = value.input(0);
  const Value& indices = value.input(1);
  const Value& line = indices.as<Expand>() ? indices.input(0) : indices;
  Shape slices = data.shape(), along(data.rank(), 1);
  slices[op.axis] = along[op.axis] = indices.dim(op.axis);
  if (indices.shape() != slices || line.shape() != along)
    return Spelling{"GatherElements", {data, wide_places(indices)}}.integer("axis", op.axis);
  return Spelling{"Gather", {data, wide_places(ops::reshape(line, {along[op.axis]}))}}.integer("axis", op.axis);
}

Spelling scatter_spelling(const Scatter& op, const Value& value) {
  constexpr std::array kReductions{"none", "add", "mul", "min", "max"};
  return Spelling{"ScatterElements", {value.input(0), wide_places(value.input(1)), value.input(2)}}
      .integer("axis", op.axis)
      .text("reduction", kReductions.at(op.kind))
      .since(op.kind >= Scatter::Min ? 18 : 0);
}

/// The factor by which ONNX would get the axis's size and positions, if there is one.
std::optional<float> resize_factor(const Resize::Axis& axis, const Dim& in) {
  if (axis.scale > 0) return axis.scale;
  if (in.is_constant() || in.lowest() < 1) return std::nullopt;
  const Dim times = floor_div(axis.size, in);
  if (!times.is_constant() || times * in != axis.size) return std::nullopt;
  return static_cast<float>(times.constant());
}

Spelling resize_spelling(const Resize& op, const Value& value) {
  const Value& x = value.input(0);
  std::vector<double> factors(x.rank(), 1);
  std::vector<Resize::Axis> by_factor, by_size;
  for (const Resize::Axis& axis : op.axes) {
    const Dim& in = x.dim(axis.axis);
    const std::optional<float> factor = resize_factor(axis, in);
    (factor ? by_factor : by_size).push_back(axis);
    factors[axis.axis] = factor.value_or(1);
    if (!factor || !in.is_constant()) continue;
    if (axis.size != scalar::to_integer(static_cast<float>(in.constant()) * *factor))
      fail(ErrorCode::Unsupported, "Kiln cannot write a resize from {} to {} by {}", in, axis.size, *factor);
  }
  if (!by_factor.empty() && !by_size.empty())
    return Spelling::as(ops::resize(ops::resize(x, by_factor, op.how), by_size, op.how));

  constexpr std::array kModes{"nearest", "linear", "cubic"};
  constexpr std::array kAlignments{"half_pixel",    "half_pixel_symmetric", "pytorch_half_pixel",
                                   "align_corners", "asymmetric",           "tf_half_pixel_for_nn"};
  constexpr std::array kRoundings{"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"};
  const scalar::Resampling& how = op.how;
  Spelling spelling{"Resize", {x, {}, {}, size_list(value.shape())}};
  if (by_size.empty())
    spelling.inputs = {x, {}, ops::constant(Tensor::from_reals(DType::F32, {x.rank()}, factors))};
  spelling.text("mode", kModes.at(static_cast<size_t>(how.interpolation)))
      .text("coordinate_transformation_mode", kAlignments.at(static_cast<size_t>(how.alignment)))
      .since(how.alignment == scalar::Alignment::HalfPixelSymmetric ? 19 : 0);
  if (how.interpolation == scalar::Interpolation::Nearest)
    spelling.text("nearest_mode", kRoundings.at(static_cast<size_t>(how.rounding)));
  if (how.interpolation == scalar::Interpolation::Cubic)
    spelling.real("cubic_coeff_a", how.cubic_a).integer("exclude_outside", how.exclude_outside);
  return spelling;
}

}  // namespace

std::optional<Spelling> spell_movement(const Value& value, const ExportContext& context) {
  if (const auto* op = value.as<DimValues>()) return sizes_spelling(*op, context.graph);
  if (const auto* op = value.as<Iota>())
    return Spelling{"Range", {size_value(0), size_value(op->length), size_value(1)}};
  if (value.as<Reshape>()) return reshape_spelling(value);
  if (const auto* op = value.as<Transpose>())
    return Spelling{"Transpose", value->inputs}.integers("perm",
                                                         {op->permutation.begin(), op->permutation.end()});
  if (const auto* op = value.as<Slice>()) return slice_spelling(*op, value.input(0));
  if (value.as<Expand>()) return expand_spelling(value);
  if (const auto* op = value.as<Concat>()) return Spelling{"Concat", value->inputs}.integer("axis", op->axis);
  if (const auto* op = value.as<Pad>()) return pad_spelling(*op, value);
  if (const auto* op = value.as<Gather>()) return gather_spelling(*op, value);
  if (const auto* op = value.as<Scatter>()) return scatter_spelling(*op, value);
  if (const auto* op = value.as<Resize>()) return resize_spelling(*op, value);
  // ONNX has no way to fail a run.
  if (value.as<Require>()) return Spelling::as(value.input(0));
  return std::nullopt;
}

}  // namespace kiln::onnx
