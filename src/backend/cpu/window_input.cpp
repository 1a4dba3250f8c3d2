#include "backend/cpu/window_input.h"

#include "core/thread_pool.h"

namespace kiln::cpu {
namespace {

/// The places from the first that any window reads to the last.
Range reach_of(const host::SlidingAxis& axis) {
  const auto [first, last] =
      std::minmax({axis.source(0, 0), axis.source(0, std::max<int64_t>(axis.size - 1, 0))});
  return {first, last - first + (axis.out - 1) * axis.stride + 1};
}

void copy_pixels(const float* __restrict from, int64_t pixel_stride, int64_t channel_stride, int64_t pixels,
                 int64_t channels, float* __restrict to) {
  for (int64_t i = 0; i < pixels; ++i) {
    for (int64_t c = 0; c < channels; ++c) to[i * channels + c] = from[i * pixel_stride + c * channel_stride];
  }
}

/// Fills the dense `padded` with the part of `x` from `corner` on, and with zeros where that is outside it.
void copy_padded(const FloatView& x, const Extents& corner, const TensorView& padded) {
  const int along = x.rank() - 2;
  const int64_t channels = x.shape.back(), length = padded.shape[along] * channels;
  const int64_t before = std::clamp<int64_t>(-corner[along], 0, padded.shape[along]);
  const int64_t first = std::clamp<int64_t>(corner[along], 0, x.shape[along]);
  const int64_t count = std::min(x.shape[along] - first, padded.shape[along] - before);
  parallel_for(padded.size() / length, host::grain_for(length), [&](int64_t begin, int64_t end) {
    for (Odometer row(std::span(padded.shape).first(along), begin); begin < end; ++begin, row.next()) {
      float* const to = static_cast<float*>(padded.data) + begin * length;
      int64_t offset = first * x.strides[along], inside = count;
      for (int axis = 0; axis < along; ++axis) {
        const int64_t place = corner[axis] + row[axis];
        if (place < 0 || place >= x.shape[axis]) inside = 0;
        offset += place * x.strides[axis];
      }
      std::fill_n(to, before * channels, 0.0F);
      std::fill(to + (before + inside) * channels, to + length, 0.0F);
      if (inside == 0) continue;
      const auto copy_with = [&](int64_t pixel_stride, int64_t known_channels) {
        copy_pixels(x.floats() + offset, pixel_stride, x.strides.back(), inside, known_channels,
                    to + before * channels);
      };
      // With constants, the compiler vectorises the usual case of three planes.
      x.strides[along] == 1 && channels == 3 ? copy_with(1, 3) : copy_with(x.strides[along], channels);
    }
  });
}

}  // namespace

WindowInput window_input(const TensorView& x, const host::Sliding& sliding, int64_t groups, Words words,
                         const Simd& simd) {
  constexpr int64_t kFewestChannelsAlone = 8;
  constexpr double kMostGrowth = 4;
  const int spatial = x.rank() - 2;
  host::Sliding inside = sliding;
  Extents shape = x.shape, corner(x.rank());
  double growth = 1;
  for (int i = 0; i < spatial; ++i) {
    host::SlidingAxis& axis = inside.axes[3 - spatial + i];
    const Range reach = reach_of(axis);
    growth *= static_cast<double>(reach.count) / static_cast<double>(std::max<int64_t>(axis.in, 1));
    shape[i + 1] = axis.in = reach.count;
    corner[i + 1] = reach.first;
    axis.pad_before += reach.first;
  }
  const host::SlidingAxis& width = sliding.axes[2];
  if (words != Words::Floats || x.shape.back() >= kFewestChannelsAlone || groups > 1 || width.size <= 1 ||
      width.dilation != 1 || growth > kMostGrowth)
    return {left_words(x, words, simd), sliding};

  const Tensor padded(DType::F32, shape);
  if (padded.size() > 0) copy_padded({x, FloatView::AnyStrides}, corner, padded.view());
  inside.axes[2].size = 1;
  return {FloatView(padded.view(), padded), inside};
}

}  // namespace kiln::cpu
