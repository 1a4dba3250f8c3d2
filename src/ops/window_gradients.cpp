#include "ops/window_gradients.h"

#include "core/thread_pool.h"
#include "ops/host.h"
#include "ops/rules.h"
#include "ops/sliding.h"
#include "ops/view.h"

namespace kiln {
namespace {

using Reals = host::Dense<double>;

/// Shares one window's gradient among its elements, a row of channels at a time.
void spread_window(Pool::Kind kind, const host::Sliding& sliding, int64_t pixel,
                   std::span<const double> upstream, const double* x, double* result) {
  const auto channels = std::ssize(upstream);
  Extents places;
  for (int64_t tap = 0; tap < sliding.taps(); ++tap) {
    if (const int64_t source = sliding.source_pixel(pixel, tap); source >= 0)
      places.push_back(source * channels);
  }
  if (places.empty()) return;
  const auto count =
      static_cast<double>(kind == Pool::Average ? std::ssize(places) : sliding.padded_taps(pixel));
  for (int64_t channel = 0; channel < channels; ++channel) {
    if (kind == Pool::Max) {
      result[std::ranges::max(places, {}, [&](int64_t place) { return x[place + channel]; }) + channel] +=
          upstream[channel];
    } else {
      for (const int64_t place : places) result[place + channel] += upstream[channel] / count;
    }
  }
}

}  // namespace

std::string WeightGradient::name() const { return "weight_gradient"; }

TensorType WeightGradient::infer(const Values& inputs, Guards& guards) const {
  rules::operand_count(*this, inputs, 2);
  rules::same_type(name(), inputs);
  rules::floats(name(), inputs[0]);
  guards.equal(inputs[0].dim(0), inputs[1].dim(0), "the batches of the input and the gradient");
  Shape shape{parts, inputs[1].dim(1), floor_div(inputs[0].dim(1), groups)};
  for (const WindowAxis& axis : window) shape.emplace_back(axis.size);
  return {inputs[0].dtype(), shape};
}

void WeightGradient::reference(const Operands& operands) const {
  const host::Sliding sliding(window, {operands.inputs, operands.inputs[1], operands.bindings});
  const Reals x(host::moved_last(operands.inputs[0], {1}));
  const Reals upstream(host::moved_last(operands.inputs[1], {1}));
  const TensorView output = host::moved_last(operands.output, {2});
  const Reals result(output.shape);
  const int64_t filters = output.shape[1], channels = output.shape.back();
  const int64_t pixels = upstream.size() / filters;
  const int64_t each = part_pixels(pixels, output.shape[0]).constant();
  std::fill_n(result.data(), result.size(), 0);
  parallel_for(result.size() / channels, host::grain_for(each * channels), [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) {
      const int64_t filter = row / sliding.taps() % filters, part = row / sliding.taps() / filters;
      for (int64_t pixel = part * each; pixel < std::min(pixels, (part + 1) * each); ++pixel) {
        const int64_t source = sliding.source_pixel(pixel, row % sliding.taps());
        const int64_t first = (source * groups + filter / (filters / groups)) * channels;
        for (int64_t i = 0; source >= 0 && i < channels; ++i)
          result[row * channels + i] += upstream[pixel * filters + filter] * x[first + i];
      }
    }
  });
  copy(result.view(), output);
}

std::string PoolGradient::name() const {
  return kind == Pool::Max ? "max_pool_gradient" : "average_pool_gradient";
}

TensorType PoolGradient::infer(const Values& inputs, Guards&) const {
  rules::operand_count(*this, inputs, kind == Pool::Max ? 2 : 1);
  rules::floats(name(), inputs[0]);
  return {inputs[0].dtype(), shape};
}

void PoolGradient::reference(const Operands& operands) const {
  const host::Sliding sliding(window, {{&operands.output, 1}, operands.inputs[0], operands.bindings});
  const TensorView output = host::moved_last(operands.output, {1});
  const int64_t channels = output.shape.back();
  parallel_for(output.shape[0], 1, [&](int64_t begin, int64_t end) {
    for (int64_t image = begin; image < end; ++image) {
      const auto own = [&](const TensorView& view) {
        return host::sliced(host::moved_last(view, {1}), 0, image, 1);
      };
      const Reals upstream(own(operands.inputs[0]));
      const Reals x = kind == Pool::Max ? Reals(own(operands.inputs[1])) : Reals(Extents{0});
      const Reals result(own(operands.output).shape);
      std::fill_n(result.data(), result.size(), 0);
      for (int64_t pixel = 0; pixel < sliding.pixels(); ++pixel)
        spread_window(kind, sliding, pixel, std::span(&upstream[pixel * channels], channels), x.data(),
                      result.data());
      copy(result.view(), own(operands.output));
    }
  });
}

namespace ops {

Value weight_gradient(const Value& x, const Value& upstream, Window window, int64_t groups) {
  WeightGradient op;
  op.window = std::move(window);
  op.groups = groups;
  const Value parts = apply_op(std::move(op), {x, upstream});
  return reshape(parts, {parts.shape().begin() + 1, parts.shape().end()});
}

Value pool_gradient(const Value& pooled, const Value& upstream) {
  PoolGradient op;
  op.kind = pooled.as<Pool>()->kind;
  op.window = pooled.as<Pool>()->window;
  op.shape = pooled.input(0).shape();
  const Values operands = op.kind == Pool::Max ? Values{upstream, pooled.input(0)} : Values{upstream};
  return apply_op(std::move(op), operands);
}

}  // namespace ops
}  // namespace kiln
