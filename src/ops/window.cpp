#include "ops/window.h"

#include "core/thread_pool.h"
#include "ops/host.h"
#include "ops/rules.h"
#include "ops/scalar.h"
#include "ops/sliding.h"

namespace kiln {
namespace {

using host::Dense;
using host::Position;
using host::Sliding;
using host::SlidingAxis;

bool has_symbolic_pads(const Window& window) {
  return std::ranges::any_of(window, [](const WindowAxis& axis) {
    return !axis.pad_before.is_constant() || !axis.pad_after.is_constant();
  });
}

void check_window(std::string_view op, const Window& window, const Value& x) {
  if (window.empty() || window.size() > 3) {
    fail(ErrorCode::Unsupported, "{} takes one to three spatial axes, not {}", op, window.size());
  }
  rules::require(x.rank() == std::ssize(window) + 2, "{} with {} spatial axes cannot take an input of shape {}",
                 op, window.size(), to_text(x.shape()));
  for (const WindowAxis& axis : window) {
    for (const int64_t value : {axis.size, axis.stride, axis.dilation}) {
      rules::require(value >= 1 && value <= INT32_MAX,
                     "{} needs a window's size, stride and dilation from 1 to {}, but has {}, {} and {}", op,
                     INT32_MAX, axis.size, axis.stride, axis.dilation);
    }
    for (const Dim& pad : {axis.pad_before, axis.pad_after}) {
      rules::require(pad.lowest() <= INT32_MAX && pad.highest() >= -INT32_MAX,
                     "{} takes padding of up to {} on a side, but has {}", op, INT32_MAX, pad);
    }
  }
}

/// A pool has no weights to bound its window, and kernels visit the taps in the padding too.
void limit_taps(const Window& window, const Shape& input, Guards& guards) {
  constexpr int64_t kAlwaysAllowed = 1 << 20;
  Extents sizes;
  for (const WindowAxis& axis : window) sizes.push_back(axis.size);
  const int64_t taps = element_count(sizes);
  if (taps <= kAlwaysAllowed) return;
  guards.at_least(element_count(Shape(input.begin() + 2, input.end())), ceil_div(taps, 8),
                  fmt::format("the number of pixels under a window of {}", to_text(sizes)));
}

Dim window_count(const WindowAxis& window, const Dim& in, size_t axis, bool ceil_mode, Guards& guards) {
  const Dim padded = in + window.pad_before + window.pad_after;
  const int64_t needed = window.span() - (ceil_mode ? window.stride - 1 : 0);
  guards.at_least(padded, needed, fmt::format("the padded input's size on axis {}", axis));
  Dim count = floor_div(padded - needed, window.stride) + 1;
  const bool may_start_late = ceil_mode && window.pad_after.highest() >= static_cast<double>(needed);
  if (!may_start_late) return count;
  const Dim starts = ceil_div(in + window.pad_before, window.stride);
  guards.at_least(starts, 0, fmt::format("the result's size on axis {}", axis));
  return min(count, starts);
}

Dim spread_size(const WindowAxis& window, const Dim& in, size_t axis, Guards& guards) {
  const Dim size = (in - 1) * window.stride + window.span() - window.pad_before - window.pad_after;
  guards.at_least(size, 0, fmt::format("the result's size on axis {}", axis));
  return size;
}

/// Everything is channels-last, so that the innermost sum runs along memory.
template <class T>
void convolve(const Conv& conv, const Operands& operands) {
  const Sliding sliding(conv.window, operands);
  const Dense<T> x(host::moved_last(operands.inputs[0], {1}));
  const Dense<T> weights(host::moved_last(operands.inputs[1], {conv.transposed ? 0 : 1}));
  const Dense<T> result(host::moved_last(operands.output, {1}).shape);
  const int64_t channels = x.shape().back();
  const int64_t filters = result.shape().back();
  const int64_t group_channels = channels / conv.groups;
  const int64_t group_filters = filters / conv.groups;
  const int64_t taps = sliding.taps();

  const auto add_tap = [&](T* sums, const T* in, int64_t tap) {
    for (int64_t filter = 0; filter < filters; ++filter) {
      const int64_t first = filter / group_filters * group_channels;
      const T* w = weights.data() + (conv.transposed ? (filter % group_filters * taps + tap) * channels + first
                                                     : (filter * taps + tap) * group_channels);
      sums[filter] = scalar::add(sums[filter], host::dot(in + first, w, group_channels));
    }
  };
  parallel_for(result.size() / filters, host::grain_for(weights.size()), [&](int64_t begin, int64_t end) {
    for (int64_t pixel = begin; pixel < end; ++pixel) {
      T* sums = result.data() + pixel * filters;
      std::fill_n(sums, filters, T(0));
      for (int64_t tap = 0; tap < taps; ++tap) {
        const int64_t source = sliding.source_pixel(pixel, tap, conv.transposed);
        if (source >= 0) add_tap(sums, x.data() + source * channels, tap);
      }
    }
  });
  host::store_fused(conv, operands, result.view(), {1});
}

template <class T>
void pool_pixel(Pool::Kind kind, const Sliding& sliding, const Dense<T>& x, int64_t pixel,
                std::span<T> result) {
  int64_t inside = 0;
  for (int64_t tap = 0; tap < sliding.taps(); ++tap) {
    const int64_t source = sliding.source_pixel(pixel, tap);
    if (source < 0) continue;
    ++inside;
    const T* in = x.data() + source * std::ssize(result);
    for (T& value : result) value = kind == Pool::Max ? scalar::max(value, *in++) : scalar::add(value, *in++);
  }
  if (kind == Pool::Max) return;
  const int64_t count = kind == Pool::Average ? inside : sliding.padded_taps(pixel);
  for (T& value : result) value /= T(std::max<int64_t>(count, 1));
}

}  // namespace

host::Sliding::Sliding(const Window& window, const Operands& operands) {
  for (size_t i = 0; i < window.size(); ++i) {
    const WindowAxis& axis = window[i];
    axes[axes.size() - window.size() + i] = {operands.inputs[0].shape[i + 2],
                                             operands.output.shape[i + 2],
                                             axis.size,
                                             axis.stride,
                                             axis.dilation,
                                             axis.pad_before.evaluate(operands.bindings),
                                             axis.pad_after.evaluate(operands.bindings)};
  }
}

int64_t host::Sliding::source_pixel(int64_t pixel_number, int64_t tap_number, bool transposed) const {
  const Position position = pixel(pixel_number);
  const Position element = tap(tap_number);
  int64_t number = pixel_number / pixels();
  for (size_t i = 0; i < 3; ++i) {
    const SlidingAxis& axis = axes[i];
    const int64_t source =
        transposed ? axis.transposed_source(position[i], element[i]) : axis.source(position[i], element[i]);
    if (!axis.contains(source)) return -1;
    number = number * axis.in + source;
  }
  return number;
}

int64_t host::Sliding::padded_taps(int64_t pixel_number) const {
  const Position position = pixel(pixel_number);
  int64_t count = 1;
  for (size_t i = 0; i < 3; ++i) {
    const SlidingAxis& axis = axes[i];
    int64_t inside = 0;
    for (int64_t tap = 0; tap < axis.size; ++tap)
      inside += axis.source(position[i], tap) < axis.in + axis.pad_after;
    count *= inside;
  }
  return count;
}

std::string Conv::name() const { return transposed ? "conv_transpose" : "conv"; }

bool Conv::varies() const { return has_symbolic_pads(window); }

TensorType Conv::infer(const Values& inputs, Guards& guards) const {
  rules::operand_count(*this, inputs);
  rules::same_type(name(), std::span(inputs).first(2));
  const Value& x = inputs[0];
  const Value& weights = inputs[1];
  check_window(name(), window, x);
  rules::require(weights.rank() == x.rank(), "{} cannot apply weights of shape {} to an input of shape {}",
                 name(), to_text(weights.shape()), to_text(x.shape()));
  rules::require(groups >= 1, "{} cannot have {} groups", name(), groups);
  guards.equal(x.dim(1), transposed ? weights.dim(0) : weights.dim(1) * groups,
               "the input's channels and those that the weights expect");
  guards.equal(weights.dim(0), floor_div(weights.dim(0), groups) * groups,
               fmt::format("the weights' first size and a multiple of the {} groups", groups));

  Shape shape{x.dim(0), transposed ? weights.dim(1) * groups : weights.dim(0)};
  for (size_t axis = 2; axis < x.shape().size(); ++axis) {
    const WindowAxis& along = window[axis - 2];
    const Dim& in = x.shape()[axis];
    guards.equal(weights.shape()[axis], along.size,
                 fmt::format("the sizes of the weights and the window on axis {}", axis));
    shape.push_back(transposed ? spread_size(along, in, axis, guards)
                               : window_count(along, in, axis, false, guards));
  }
  return rules::after_epilogue(*this, inputs, {x.dtype(), shape}, guards);
}

void Conv::reference(const Operands& operands) const {
  host::with_wide_type(operands.inputs[0].dtype, [&]<class T>(T) { convolve<T>(*this, operands); });
}

std::string Pool::name() const { return kind == Max ? "max_pool" : "average_pool"; }

bool Pool::varies() const { return has_symbolic_pads(window); }

TensorType Pool::infer(const Values& inputs, Guards& guards) const {
  rules::operand_count(*this, inputs, 1);
  check_window(name(), window, inputs[0]);
  if (kind != Max) rules::floats(name(), inputs[0]);
  Shape shape = inputs[0].shape();
  limit_taps(window, shape, guards);
  for (size_t axis = 2; axis < shape.size(); ++axis) {
    shape[axis] = window_count(window[axis - 2], shape[axis], axis, ceil_mode, guards);
  }
  return {inputs[0].dtype(), shape};
}

void Pool::reference(const Operands& operands) const {
  const DType dtype = operands.inputs[0].dtype;
  const Sliding sliding(window, operands);
  const TensorView output = host::moved_last(operands.output, {1});
  const int64_t channels = output.shape.back();
  host::with_wide_type(dtype, [&]<class T>(T) {
    const Dense<T> x(host::moved_last(operands.inputs[0], {1}));
    const Dense<T> result(output.shape);
    std::fill_n(result.data(), result.size(), kind == Max ? host::extreme<T>(dtype, false) : T(0));
    parallel_for(
        result.size() / channels, host::grain_for(channels * sliding.taps()), [&](int64_t begin, int64_t end) {
          for (int64_t pixel = begin; pixel < end; ++pixel) {
            pool_pixel<T>(kind, sliding, x, pixel, std::span(result.data() + pixel * channels, channels));
          }
        });
    copy(result.view(), output);
  });
}

namespace ops {
namespace {

Value convolution(const Value& x, const Value& weights, Window window, int64_t groups, bool transposed) {
  Conv op;
  op.window = std::move(window);
  op.groups = groups;
  op.transposed = transposed;
  return apply_op(std::move(op), {x, weights});
}

}  // namespace

Value conv(const Value& x, const Value& weights, Window window, int64_t groups) {
  return convolution(x, weights, std::move(window), groups, false);
}

Value conv_transpose(const Value& x, const Value& weights, Window window, int64_t groups) {
  return convolution(x, weights, std::move(window), groups, true);
}

Value pool(Pool::Kind kind, const Value& x, Window window, bool ceil_mode) {
  Pool op;
  op.kind = kind;
  op.window = std::move(window);
  op.ceil_mode = ceil_mode;
  return apply_op(std::move(op), {x});
}

}  // namespace ops
}  // namespace kiln
