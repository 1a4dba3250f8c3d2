// Each primitive's gradient. `g` is always the gradient of the node's result.
#include <numeric>

#include "core/error.h"
#include "ops/cumulative.h"
#include "ops/derivative.h"
#include "ops/gradient.h"
#include "ops/ops.h"
#include "ops/scatter.h"
#include "ops/window_gradients.h"

namespace kiln {
namespace {

Value zero_like(const Value& x) { return ops::scalar(0, x.dtype()); }
Value summed(const Value& x, const std::vector<int>& axes) { return ops::reduce(Reduce::Sum, x, axes); }

[[noreturn]] void lacks_rule(const Value& node, std::string_view what) {
  fail(ErrorCode::Unsupported, "{} has no gradient{}", what, node->label.empty() ? "" : ", at " + node->label);
}

/// Undoes broadcasting.
Value summed_to(const Value& g, const Shape& shape) {
  if (!g || element_count(g.shape()) == element_count(shape)) return g ? ops::reshape(g, shape) : g;
  const int added = g.rank() - static_cast<int>(shape.size());
  std::vector<int> axes;
  for (int axis = 0; axis < g.rank(); ++axis) {
    if (axis < added || shape[axis - added] == 1) axes.push_back(axis);
  }
  return ops::reshape(axes.empty() ? g : summed(g, axes), shape);
}

Value padded_along(const Value& x, int axis, const Dim& before, const Dim& after) {
  Shape first(x.rank()), last(x.rank());
  first[axis] = before;
  last[axis] = after;
  return ops::pad(x, first, last, scalar::PadMode::Constant, zero_like(x));
}

/// The gradient of a linear function along one axis of `size`. Its matrix is what it makes of the identity.
Value through_matrix(const Value& g, int axis, const Dim& size,
                     const std::function<Value(const Value&)>& along_rows) {
  const Value places = ops::iota(size);
  const Value identity = ops::cast(ops::call(Fn::Equal, {ops::reshape(places, {size, 1}), places}), g.dtype());
  std::vector<int> swapped(g.rank());
  std::iota(swapped.begin(), swapped.end(), 0);
  std::swap(swapped[axis], swapped.back());
  const Value rows = ops::transpose(g, swapped);
  Shape shape = rows.shape();
  const Dim length = std::exchange(shape.back(), 1);
  const Value product = ops::matmul(ops::reshape(rows, {element_count(shape), length}), along_rows(identity));
  shape.back() = size;
  return ops::transpose(ops::reshape(product, shape), swapped);
}

Value slice_gradient(const Slice& slice, const Shape& whole, Value g) {
  const int axis = slice.axis;
  const int64_t step = std::abs(slice.step);
  if (slice.length == 0) return {};
  if (slice.step < 0) g = ops::slice(g, axis, slice.length - 1, slice.length, -1);
  if (step > 1) {
    Shape shape = g.shape();
    shape.insert(shape.begin() + axis + 1, 1);
    const Value spaced = padded_along(ops::reshape(g, shape), axis + 1, 0, step - 1);
    shape = g.shape();
    shape[axis] = slice.length * step;
    g = ops::slice(ops::reshape(spaced, shape), axis, 0, shape[axis] - step + 1);
  }
  const Dim first = slice.step < 0 ? slice.start + (slice.length - 1) * slice.step : slice.start;
  return padded_along(g, axis, first, whole[axis] - first - g.dim(axis));
}

Value view_gradient(const Value& node, const Value& g) {
  const Shape& shape = node.input(0).shape();
  if (const auto* slice = node.as<Slice>()) return slice_gradient(*slice, shape, g);
  const auto* transpose = node.as<Transpose>();
  if (transpose == nullptr) return summed_to(g, shape);
  std::vector<int> inverse(g.rank());
  for (int axis = 0; axis < g.rank(); ++axis) inverse[transpose->permutation[axis]] = axis;
  return ops::transpose(g, inverse);
}

Value concat_gradient(const Value& node, size_t operand, const Value& g) {
  const int axis = node.as<Concat>()->axis;
  Dim start;
  for (size_t i = 0; i < operand; ++i) start = start + node.input(i).dim(axis);
  return ops::slice(g, axis, start, node.input(operand).dim(axis));
}

Value matmul_gradient(const Value& a, const Value& b, size_t operand, const Value& g) {
  if (operand == 0) return summed_to(ops::matmul(g, ops::transpose_matrices(b)), a.shape());
  if (b.rank() > 2) return summed_to(ops::matmul(ops::transpose_matrices(a), g), b.shape());
  // A sum over all the rows is that of a convolution whose images have one pixel.
  const auto pixels = [](const Value& x) {
    return ops::reshape(x, {element_count(Shape(x.shape().begin(), x.shape().end() - 1)), x.dim(-1), 1});
  };
  if (!b.as<Transpose>()) return ops::reshape(ops::weight_gradient(pixels(g), pixels(a), Window(1)), b.shape());
  return ops::transpose_matrices(
      ops::reshape(ops::weight_gradient(pixels(a), pixels(g), Window(1)), b.input(0).shape()));
}

Value conv_gradient(const Value& node, size_t operand, const Value& g) {
  const Conv& conv = *node.as<Conv>();
  const Value& x = node.input(0);
  if (operand == 1)
    return ops::weight_gradient(conv.transposed ? g : x, conv.transposed ? x : g, conv.window, conv.groups);
  if (conv.transposed) return ops::conv(g, node.input(1), conv.window, conv.groups);
  Window window = conv.window;
  for (int axis = 2; axis < x.rank(); ++axis) {
    WindowAxis& along = window[axis - 2];
    along.pad_after = (g.dim(axis) - 1) * along.stride + along.span() - along.pad_before - x.dim(axis);
  }
  return ops::conv_transpose(g, node.input(1), window, conv.groups);
}

Dim count_along(const Value& x, const std::vector<int>& axes) {
  Dim count = 1;
  for (const int axis : axes) count = count * x.dim(axis);
  return count;
}

Value reduce_gradient(const Value& node, const Value& g) {
  const Reduce& reduce = *node.as<Reduce>();
  const Value& x = node.input(0);
  if (reduce.kind == Reduce::Sum) return ops::expand(g, x.shape());
  if (reduce.kind == Reduce::Mean)
    return ops::expand(g / ops::count(count_along(x, reduce.axes), g.dtype()), x.shape());
  if (reduce.kind != Reduce::Product) {
    const Value wins = ops::cast(ops::call(Fn::Equal, {x, node}), g.dtype());
    return wins * (g / summed(wins, reduce.axes));
  }
  // Each element's factor is the product of the others, which is zero if any of those is.
  const Value is_zero = ops::call(Fn::Equal, {x, zero_like(x)});
  const Value factors = ops::call(Fn::Where, {is_zero, ops::scalar(1, x.dtype()), x});
  const Value zeros = ops::cast(is_zero, x.dtype());
  const Value others = g * ops::reduce(Reduce::Product, factors, reduce.axes) / factors;
  return ops::call(Fn::Where,
                   {ops::call(Fn::Equal, {summed(zeros, reduce.axes), zeros}), others, zero_like(x)});
}

Value softmax_gradient(const Value& y, int axis, bool log, const Value& g) {
  return log ? g - ops::call(Fn::Exp, {y}) * summed(g, {axis}) : y * (g - summed(g * y, {axis}));
}

Value normalize_gradient(const Value& y, const Value& g) {
  const Normalize& normalize = *y.as<Normalize>();
  const auto mean = [&](const Value& x) { return ops::reduce(Reduce::Mean, x, normalize.axes); };
  const auto centred = [&](const Value& x) { return normalize.centre ? x - mean(x) : x; };
  const Value x = centred(y.input(0));
  return (centred(g) - y * mean(g * y)) /
         ops::call(Fn::Sqrt, {mean(x * x) + ops::scalar(normalize.epsilon, x.dtype())});
}

Value batch_norm_gradient(const Value& node, size_t operand, const Value& g) {
  Shape line(g.rank(), 1);
  line[1] = g.dim(1);
  const auto channel = [&](size_t i) { return ops::cast(ops::reshape(node.input(i), line), g.dtype()); };
  const Value deviation =
      ops::call(Fn::Sqrt, {channel(4) + ops::scalar(node.as<BatchNorm>()->epsilon, g.dtype())});
  const Value slope = channel(1) / deviation;
  if (operand == 0) return g * slope;
  Value sum = summed_to(operand == 1 || operand == 4 ? g * (node.input(0) - channel(3)) : g, line);
  if (operand == 1) sum = sum / deviation;
  if (operand == 3) sum = ops::call(Fn::Neg, {sum * slope});
  if (operand == 4) sum = sum * slope / (deviation * deviation) * ops::scalar(-0.5, g.dtype());
  return ops::cast(ops::reshape(sum, {g.dim(1)}), node.input(operand).dtype());
}

Value attention_gradient(const Value& node, size_t operand, Value g) {
  const Attention& attention = *node.as<Attention>();
  const Value scale = ops::scalar(attention.scale, g.dtype());
  if (attention.gain != 1) g = g * ops::scalar(attention.gain, g.dtype());
  Value scores = ops::matmul(node.input(0), ops::transpose_matrices(node.input(1))) * scale;
  if (node->inputs.size() > 3) scores = scores + ops::cast(node.input(3), g.dtype());
  Value shares = ops::softmax(scores, g.rank() - 1);
  if (attention.zero_masked_rows)
    shares = ops::call(Fn::Where, {ops::call(Fn::IsNan, {shares}), zero_like(g), shares});
  if (operand == 2) return ops::matmul(ops::transpose_matrices(shares), g);
  g = softmax_gradient(shares, g.rank() - 1, false, ops::matmul(g, ops::transpose_matrices(node.input(2))));
  if (operand == 3) return ops::cast(summed_to(g, node.input(3).shape()), node.input(3).dtype());
  return ops::matmul(operand == 0 ? g : ops::transpose_matrices(g), node.input(1 - operand)) * scale;
}

/// The window whose average undoes a resize that only repeats pixels, if it is one.
std::optional<Window> repeating_window(const Value& node) {
  const Resize& resize = *node.as<Resize>();
  const auto& [interpolation, alignment, rounding, cubic_a, exclude_outside] = resize.how;
  if (interpolation != scalar::Interpolation::Nearest || alignment != scalar::Alignment::Asymmetric ||
      rounding != scalar::Rounding::Floor || node.rank() < 3 || node.rank() > 5)
    return std::nullopt;
  Window window(node.rank() - 2);
  for (const auto& [axis, size, scale] : resize.axes) {
    const Dim& in = node.input(0).dim(axis);
    if (axis < 2 || !in.is_constant() || !size.is_constant() || in == 0) return std::nullopt;
    const int64_t factor = size.constant() / in.constant();
    if (size != in * factor || (scale != 0 && scale != static_cast<float>(factor))) return std::nullopt;
    window[axis - 2] = {.size = factor, .stride = factor};
  }
  return window;
}

Value resize_gradient(const Value& node, Value g) {
  if (const std::optional<Window> window = repeating_window(node)) {
    double repeats = 1;
    for (const WindowAxis& axis : *window) repeats *= static_cast<double>(axis.size);
    return ops::pool(Pool::Average, g, *window) * ops::scalar(repeats, g.dtype());
  }
  const Resize& resize = *node.as<Resize>();
  for (const Resize::Axis& axis : resize.axes) {
    g = through_matrix(g, axis.axis, node.input(0).dim(axis.axis), [&](const Value& x) {
      return ops::resize(x, {{0, axis.size, axis.scale}}, resize.how);
    });
  }
  return g;
}

Value pad_gradient(const Value& node, size_t operand, Value g) {
  const Pad& pad = *node.as<Pad>();
  const auto padded = [&](const Value& x, const Shape& before, const Shape& after, double filler) {
    return ops::pad(x, before, after, pad.mode, ops::scalar(filler, x.dtype()));
  };
  if (operand == 1) {
    const Value border = padded(ops::expand(zero_like(g), node.input(0).shape()), pad.before, pad.after, 1);
    return pad.mode == scalar::PadMode::Constant ? summed_to(g * border, {}) : Value();
  }
  if (pad.mode == scalar::PadMode::Constant) {
    const auto negated = [](Shape pads) {
      for (Dim& each : pads) each = -each;
      return pads;
    };
    return padded(g, negated(pad.before), negated(pad.after), 0);
  }
  for (int axis = 0; axis < g.rank(); ++axis) {
    if (pad.before[axis] == 0 && pad.after[axis] == 0) continue;
    g = through_matrix(g, axis, node.input(0).dim(axis), [&](const Value& x) {
      return padded(x, {pad.before[axis], 0}, {pad.after[axis], 0}, 0);
    });
  }
  return g;
}

Value scatter_gradient(const Value& node, size_t operand, const Value& g) {
  const Scatter& scatter = *node.as<Scatter>();
  const Value& indices = node.input(1);
  if (scatter.kind != Scatter::Replace && scatter.kind != Scatter::Add)
    lacks_rule(node, "a scatter that neither replaces nor adds");
  if (operand == 2) return ops::gather_elements(g, indices, scatter.axis);
  if (scatter.kind == Scatter::Add) return g;
  return ops::scatter(Scatter::Replace, g, indices, ops::expand(zero_like(g), indices.shape()), scatter.axis);
}

}  // namespace

Value operand_gradient(const Value& node, size_t operand, const Value& upstream) {
  const Value& g = upstream;
  const Value& x = node.input(operand);
  if (node.as<Fusable>() && !node.as<Fusable>()->epilogue.empty()) lacks_rule(node, "a fused layer");
  if (node.as<Map>()) return summed_to(formula_gradient(node, operand, g), x.shape());
  if (is_view(node)) return view_gradient(node, g);
  if (node.as<Concat>()) return concat_gradient(node, operand, g);
  if (node.as<MatMul>()) return matmul_gradient(node.input(0), node.input(1), operand, g);
  if (node.as<Conv>()) return conv_gradient(node, operand, g);
  if (node.as<Pool>()) return ops::pool_gradient(node, g);
  if (node.as<Reduce>()) return reduce_gradient(node, g);
  if (const auto* softmax = node.as<Softmax>()) return softmax_gradient(node, softmax->axis, softmax->log, g);
  if (node.as<Normalize>()) return normalize_gradient(node, g);
  if (node.as<BatchNorm>()) return batch_norm_gradient(node, operand, g);
  if (node.as<Attention>()) return attention_gradient(node, operand, g);
  if (node.as<Resize>()) return resize_gradient(node, g);
  if (node.as<Pad>()) return pad_gradient(node, operand, g);
  if (node.as<Scatter>()) return scatter_gradient(node, operand, g);
  if (const auto* gather = node.as<Gather>())
    return ops::scatter(Scatter::Add, ops::expand(zero_like(g), x.shape()), node.input(1), g, gather->axis);
  if (const auto* cumulative = node.as<Cumulative>(); cumulative && !cumulative->multiplies) {
    Cumulative reversed = *cumulative;
    reversed.reverse = !reversed.reverse;
    return apply_op(std::move(reversed), {g});
  }
  lacks_rule(node, node->op->name());
}

}  // namespace kiln
