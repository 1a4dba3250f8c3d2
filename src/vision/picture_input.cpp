#include "vision/picture_input.h"

#include <algorithm>

#include "core/error.h"
#include "ops/pause.h"
#include "runtime/opt_shape.h"

namespace kiln::vision {
namespace {

const Port& only_input(const Graph& model) {
  if (model.inputs.size() != 1) {
    fail(ErrorCode::Unsupported,
         "a model for pictures must have one input, but this has {}; run it as an engine", model.inputs.size());
  }
  const Value& value = model.inputs[0].value;
  const auto usable = [](const Dim& dim) {
    return !dim.is_constant() || (dim.constant() >= 1 && dim.constant() <= kLongestSide);
  };
  if (value.rank() != 4 || !std::ranges::all_of(value.shape(), usable) ||
      (!is_float(value.dtype()) && value.dtype() != DType::U8)) {
    fail(ErrorCode::Unsupported,
         "input '{}' is {} {}, but pictures need floats or uint8, as [batch, channels, height, width] or "
         "[batch, height, width, channels]",
         model.inputs[0].name, value.dtype(), to_text(value.shape()));
  }
  return model.inputs[0];
}

/// The size, or the constant that a guard ties it to, as a first convolution does for its channels.
Dim settled(const Dim& dim, const Graph& model) {
  for (const Guard& guard : model.guards) {
    if (guard.relation != Guard::Equal) continue;
    if (guard.left == dim && guard.right.is_constant()) return guard.right;
    if (guard.right == dim && guard.left.is_constant()) return guard.left;
  }
  return dim;
}

bool counts_colors(const Dim& dim) { return dim == 1 || dim == 3; }

}  // namespace

PictureInput::PictureInput(const Graph& model, const PreprocessOptions& options)
    : name(only_input(model).name), type(model.inputs[0].value->type) {
  const Dim second = settled(type.shape[1], model);
  const Dim last = settled(type.shape[3], model);
  const auto may_count_colors = [](const Dim& dim) { return counts_colors(dim) || !dim.is_constant(); };
  const bool open = counts_colors(second) == counts_colors(last);
  if (options.layout == Layout::Auto && open && (may_count_colors(second) || may_count_colors(last))) {
    fail(ErrorCode::InvalidArgument,
         "the shape {} of input '{}' does not show which axis holds one or three channels; set the option "
         "input_layout to nchw or nhwc",
         to_text(type.shape), name);
  }
  channels_last = options.layout == Layout::Auto ? counts_colors(last) : options.layout == Layout::Nhwc;

  const Dim& count = channels_last ? last : second;
  if (!may_count_colors(count)) {
    fail(ErrorCode::InvalidArgument,
         "input '{}' has the shape {}, so {} channels as {}, but a picture gives 1 or 3", name,
         to_text(type.shape), count, channels_last ? "nhwc" : "nchw");
  }
  channels = count.is_constant()                 ? static_cast<int>(count.constant())
             : options.color == ColorOrder::Gray ? 1
                                                 : 3;
}

std::array<int, 4> PictureInput::shape_for(int pictures, Size size) const {
  std::array shape = channels_last ? std::array{pictures, size.height, size.width, channels}
                                   : std::array{pictures, channels, size.height, size.width};
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (type.shape[axis].is_constant()) shape[axis] = static_cast<int>(type.shape[axis].constant());
  }
  return shape;
}

std::optional<Bindings> PictureInput::bindings_for(const Graph& model, int pictures, Size size) const {
  const std::array shape = shape_for(pictures, size);
  Bindings bindings;
  for (const Symbol& symbol : model.symbols) {
    bindings.push_back(symbol.from_pause ? kTypicalFoundSize : shape.at(symbol.index));
  }
  if (!std::ranges::equal(evaluate(type.shape, bindings), shape) ||
      !passes_guards(guards_before_run(model), bindings)) {
    return std::nullopt;
  }
  return bindings;
}

Bindings PictureInput::likely_bindings(const Graph& model, const std::optional<Size>& size) const {
  std::optional<Bindings> bindings = bindings_for(model, 1, size.value_or(Size{640, 640}));
  return bindings ? *std::move(bindings) : choose_opt_bindings(model, {});
}

}  // namespace kiln::vision
