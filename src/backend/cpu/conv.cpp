// Convolution as a matrix product whose left-hand rows are windows, or channel by channel if depthwise.
//
// A transposed convolution is a set of ordinary ones. Along each axis, the outputs of one phase (their
// place modulo the stride) all use the same window elements, so no time goes into multiplying zeros.
#include <numeric>
#include <utility>

#include "backend/cpu/gemm.h"
#include "backend/cpu/kernel.h"
#include "backend/cpu/window_input.h"
#include "backend/cpu/window_walk.h"

namespace kiln::cpu {
namespace {

constexpr int64_t kMostPhases = 4096;

/// The window elements first, first + step, ... that serve one phase of a transposed axis.
struct PhaseTaps {
  int64_t first = 0;
  int64_t count = 0;
  int64_t step = 1;
};

PhaseTaps taps_of(const WindowAxis& axis, int64_t phase) {
  const int64_t step = axis.stride / std::gcd(axis.stride, axis.dilation);
  for (int64_t tap = 0; tap < std::min(step, axis.size); ++tap) {
    if (tap * axis.dilation % axis.stride == phase) return {tap, pieces(axis.size - tap, step), step};
  }
  return {};
}

/// How many phases each spatial axis has.
Extents phase_grid(const Conv& conv) {
  Extents grid;
  for (const WindowAxis& axis : conv.window) grid.push_back(conv.transposed ? axis.stride : 1);
  return grid;
}

/// The weights of one phase as [group, window..., channel of the group, filter of the group].
TensorView phase_weights(const Conv& conv, TensorView weights, const Odometer& phase) {
  for (int i = 0; conv.transposed && i < std::ssize(conv.window); ++i) {
    const PhaseTaps taps = taps_of(conv.window[i], phase[i]);
    weights = host::sliced(weights, i + 2, taps.first, taps.count, taps.step);
  }
  weights.shape[0] /= conv.groups;
  weights.strides.insert(weights.strides.begin(), weights.shape[0] * weights.strides[0]);
  weights.shape.insert(weights.shape.begin(), conv.groups);
  return host::moved_last(weights, conv.transposed ? std::vector{1, 2} : std::vector{2, 1});
}

/// Narrows a transposed convolution's geometry and channels-last `outputs` to one phase.
void select_phase(const Conv& conv, const Odometer& phase, host::Sliding& sliding,
                  std::vector<TensorView>& outputs) {
  for (int i = 0; i < std::ssize(conv.window); ++i) {
    host::SlidingAxis& axis = sliding.axes[3 - conv.window.size() + i];
    const PhaseTaps taps = taps_of(conv.window[i], phase[i]);
    const int64_t first = scalar::mod(phase[i] - axis.pad_before, axis.stride);
    const int64_t count = pieces(axis.out - first, axis.stride);
    for (TensorView& view : outputs) view = host::sliced(view, i + 1, first, count, axis.stride);
    axis = {.in = axis.in,
            .out = count,
            .size = taps.count,
            .dilation = -taps.step * axis.dilation / axis.stride,
            .pad_before = (taps.first * axis.dilation - first - axis.pad_before) / axis.stride};
  }
}

struct GemmForm {
  using Weights = PackedMatrices;

  static Weights pack(const TensorView& weights, Words words, const Simd& simd) {
    return {weights, 1, simd, words};
  }

  static void run(const TensorView& x, const host::Sliding& sliding, const Weights& weights,
                  const Destination& destination, const Simd& simd) {
    const int64_t groups = destination.columns() / weights.columns();
    const WindowInput input = window_input(x, sliding, groups, weights.words(), simd);
    const WindowWalk walk(input.sliding, input.x);
    const int64_t channels = input.x.shape.back() / groups;
    const std::vector<float> padding(channels, zero_word(weights.words()));
    const auto place = [&](int64_t group) { return Products::Place{group, 0, group * weights.columns()}; };
    const auto locate = [&](int64_t group, Range pixels, const float** starts) {
      walk.locate(pixels, group * channels, padding.data(), starts);
    };
    gemm({groups, destination.rows(), std::ssize(walk.taps()), place, locate}, weights, destination);
  }
};

struct DepthwiseForm {
  using Weights = Tensor;  ///< A row of channels for each window element.

  static Weights pack(const TensorView& weights, Words, const Simd&) {
    const TensorView rows = host::moved_last(weights, {0});
    Tensor packed(DType::F32, rows.shape);
    copy(rows, packed.view());
    return packed;
  }

  static void run(const TensorView& x, const host::Sliding& sliding, const Weights& weights,
                  const Destination& destination, const Simd& simd) {
    const FloatView floats(x, FloatView::ContiguousRows);
    const WindowWalk walk(sliding, floats);
    const int64_t channels = destination.columns();
    const host::SlidingAxis& width = sliding.axes[2];
    const bool has_threes = width.size == 3 && width.dilation == width.stride;
    destination.fill_through(std::ssize(walk.taps()), [&](int64_t first, int64_t count, Finish result) {
      std::vector<const float*> pixels(walk.taps().size());
      std::vector<const float*> factors(walk.taps().size());
      walk.for_each_run(first, count, [&](const WindowWalk::Point& corner, const Slide& slide) {
        int64_t inside = 0;
        const auto* row = static_cast<const float*>(weights.data());
        for (const WindowWalk::Point& tap : walk.taps()) {
          pixels[inside] = walk.at(corner, tap);
          factors[inside] = std::exchange(row, row + channels);
          inside += pixels[inside] != nullptr;
        }
        // Only a run of one pixel can have lost part of a row to the padding.
        (has_threes && slide.count > 1 ? simd.weigh_threes : simd.weigh)({pixels.data(), inside, channels},
                                                                         factors.data(), slide, result);
        result = moved_to(result, slide.count, 0);
      });
    });
  }
};

template <class Weights>
struct PhaseWeights {
  std::vector<Weights> phases;

  size_t byte_size() const {
    size_t bytes = 0;
    for (const Weights& weights : phases) bytes += weights.byte_size();
    return bytes;
  }
};

template <class Form>
Kernel make_kernel(const KernelRequest& request, std::string_view family, const Conv& conv, Words words) {
  using Packed = PhaseWeights<typename Form::Weights>;
  const Simd& simd = request.simd;
  const Extents grid = phase_grid(conv);
  const auto pack = [&conv, &simd, grid, words](const TensorView& weights) {
    Packed packed;
    for (Odometer phase(grid, 0); std::ssize(packed.phases) < element_count(grid); phase.next()) {
      packed.phases.push_back(Form::pack(phase_weights(conv, weights, phase), words, simd));
    }
    return packed;
  };
  const auto run = [&conv, &simd, grid](const Operands& operands, const Packed& packed) {
    const TensorView x = host::moved_last(operands.inputs[0], {1});
    Odometer phase(grid, 0);
    for (const auto& weights : packed.phases) {
      host::Sliding sliding(conv.window, operands);
      std::vector<TensorView> outputs = host::fused_views(conv, operands, {1});
      if (conv.transposed) select_phase(conv, phase, sliding, outputs);
      phase.next();
      if (sliding.pixels() == 0) continue;
      Form::run(x, sliding, weights, Destination(std::move(outputs), conv.epilogue, simd), simd);
    }
  };
  return kernel_with_weights(request, family, pack, run);
}

}  // namespace

std::optional<Kernel> conv_kernel(const KernelRequest& request) {
  const auto* conv = request.step.as<Conv>();
  if (!conv || !request.on_floats()) return std::nullopt;
  double phases = 1;
  for (const int64_t count : phase_grid(*conv)) phases *= static_cast<double>(count);
  if (phases > kMostPhases) return std::nullopt;

  const Shape& weights = request.step.inputs[1].shape;
  const bool depthwise = conv->groups > 1 && weights[0] == conv->groups && weights[1] == 1;
  if (depthwise) return make_kernel<DepthwiseForm>(request, "depthwise", *conv, Words::Floats);
  const Dim channels = floor_div(request.step.inputs[0].shape[1], conv->groups);
  Dim terms = channels;
  for (const WindowAxis& axis : conv->window) terms = terms * axis.size;
  const Words words = request.words(channels, terms);
  return make_kernel<GemmForm>(request, words == Words::Floats ? "conv_gemm" : "conv_gemm_int8", *conv, words);
}

}  // namespace kiln::cpu
