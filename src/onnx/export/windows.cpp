// Convolution and pooling. Padding that an attribute cannot hold becomes a Pad node.
#include <algorithm>
#include <cmath>

#include "onnx/export/spelling.h"
#include "onnx/helpers.h"

namespace kiln::onnx {
namespace {

bool pad_is_within(const Dim& pad, int64_t lowest, int64_t highest) {
  return pad.is_constant() && pad.constant() >= lowest && pad.constant() <= highest;
}

Window without_padding(Window window) {
  for (WindowAxis& axis : window) axis.pad_before = axis.pad_after = 0;
  return window;
}

/// A `sign` of -1 crops.
Value padded_as(const Value& x, const Window& window, double filler, int sign = 1) {
  Shape before{0, 0}, after{0, 0};
  for (const WindowAxis& axis : window) {
    before.push_back(axis.pad_before * sign);
    after.push_back(axis.pad_after * sign);
  }
  return ops::pad(x, before, after, scalar::PadMode::Constant, scalar_like(x, filler));
}

bool is_dilated(const Window& window) {
  return std::ranges::any_of(window, [](const WindowAxis& axis) { return axis.dilation > 1; });
}

Spelling window_spelling(std::string op, const Values& inputs, const Window& window) {
  Extents sizes, strides, dilations, pads;
  for (const WindowAxis& axis : window) {
    sizes.push_back(axis.size);
    strides.push_back(axis.stride);
    dilations.push_back(axis.dilation);
    pads.push_back(axis.pad_before.constant());
  }
  for (const WindowAxis& axis : window) pads.push_back(std::max<int64_t>(axis.pad_after.constant(), 0));
  Spelling spelling{std::move(op), inputs};
  spelling.integers("kernel_shape", sizes).integers("strides", strides).integers("pads", pads);
  return is_dilated(window) ? spelling.integers("dilations", dilations) : spelling;
}

Spelling conv_spelling(const Conv& op, const Value& value) {
  const Value& x = value.input(0);
  const Value& weights = value.input(1);
  const bool fits = std::ranges::all_of(op.window, [&](const WindowAxis& axis) {
    return pad_is_within(axis.pad_before, 0, INT32_MAX) &&
           pad_is_within(axis.pad_after, op.transposed ? 1 - axis.stride : 0, INT32_MAX);
  });
  if (!fits) {
    const Window plain = without_padding(op.window);
    return Spelling::as(op.transposed
                            ? padded_as(ops::conv_transpose(x, weights, plain, op.groups), op.window, 0, -1)
                            : ops::conv(padded_as(x, op.window, 0), weights, plain, op.groups));
  }
  Spelling spelling = window_spelling(op.transposed ? "ConvTranspose" : "Conv", value->inputs, op.window);
  Extents extra;
  for (const WindowAxis& axis : op.window) extra.push_back(std::max<int64_t>(-axis.pad_after.constant(), 0));
  if (std::ranges::max(extra) > 0) spelling.integers("output_padding", extra);
  return spelling.integer("group", op.groups);
}

Value pooled_after_padding(const Pool& op, const Value& value) {
  const Value& x = value.input(0);
  Window whole = op.window, overhang = without_padding(op.window);
  for (int i = 0; op.ceil_mode && i < std::ssize(whole); ++i) {
    WindowAxis& axis = whole[i];
    axis.pad_after = (value.dim(2 + i) - 1) * axis.stride + axis.span() - x.dim(2 + i) - axis.pad_before;
    overhang[i].pad_after = axis.pad_after - op.window[i].pad_after;
  }
  const Window plain = without_padding(op.window);
  if (op.kind == Pool::Max) return ops::pool(Pool::Max, padded_as(x, whole, -INFINITY), plain);
  Value mean = ops::pool(Pool::Average, padded_as(x, whole, 0), plain);
  if (op.kind == Pool::PaddedAverage && !op.ceil_mode) return mean;
  const Value ones = ops::expand(scalar_like(x, 1), joined({1, 1}, sizes_between(x, 2, x.rank())));
  const Value counted = padded_as(padded_as(ones, op.window, op.kind == Pool::PaddedAverage), overhang, 0);
  return mean / ops::pool(Pool::Average, counted, plain);
}

/// Runtimes differ on whether an overhanging window counts what lies past the padding, and on whether a window
/// may start there.
bool overhang_is_disputed(const Pool& op, const Value& value) {
  for (int i = 0; op.ceil_mode && i < std::ssize(op.window); ++i) {
    const WindowAxis& axis = op.window[i];
    const Dim room = value.input(0).dim(2 + i) + axis.pad_before + axis.pad_after - axis.span();
    if (op.kind == Pool::PaddedAverage || value.dim(2 + i) != ceil_div(room, axis.stride) + 1) return true;
  }
  return false;
}

Spelling pool_spelling(const Pool& op, const Value& value) {
  const bool fits = std::ranges::all_of(op.window, [](const WindowAxis& axis) {
    return pad_is_within(axis.pad_before, 0, axis.size - 1) && pad_is_within(axis.pad_after, 0, axis.size - 1);
  });
  if (!fits || overhang_is_disputed(op, value)) return Spelling::as(pooled_after_padding(op, value));
  Spelling spelling =
      window_spelling(op.kind == Pool::Max ? "MaxPool" : "AveragePool", value->inputs, op.window);
  if (op.ceil_mode) spelling.integer("ceil_mode", 1);
  if (op.kind == Pool::PaddedAverage) spelling.integer("count_include_pad", 1);
  return spelling.since(op.kind != Pool::Max && is_dilated(op.window) ? 19 : 0);
}

}  // namespace

std::optional<Spelling> spell_window(const Value& value, const ExportContext&) {
  if (!value.as<Conv>() && !value.as<Pool>()) return std::nullopt;
  if (!is_float(value.dtype())) {
    fail(ErrorCode::Unsupported, "Kiln cannot write a {} of {} as ONNX", value->op->name(), value.dtype());
  }
  return value.as<Conv>() ? conv_spelling(*value.as<Conv>(), value) : pool_spelling(*value.as<Pool>(), value);
}

}  // namespace kiln::onnx
