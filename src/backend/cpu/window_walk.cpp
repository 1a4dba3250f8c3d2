#include "backend/cpu/window_walk.h"

namespace kiln::cpu {
namespace {

/// Which of `count` places, a stride apart from `first` on, are inside the input.
Range inside_of(const host::SlidingAxis& axis, int64_t first, int64_t count) {
  const auto before = [&](int64_t bound) {
    if (first >= bound) return int64_t{0};
    return first + (count - 1) * axis.stride < bound ? count : pieces(bound - first, axis.stride);
  };
  const int64_t begin = before(0);
  return {begin, before(axis.in) - begin};
}

}  // namespace

WindowWalk::WindowWalk(const host::Sliding& sliding, const FloatView& x)
    : sliding_(sliding),
      data_(x.floats()),
      pixels_{x.shape[0], sliding.axes[0].out, sliding.axes[1].out, sliding.axes[2].out} {
  strides_[0] = x.strides[0];
  std::copy_backward(x.strides.begin() + 1, x.strides.end() - 1, strides_.end());
  for (int64_t number = 0; number < sliding.taps(); ++number) {
    host::Position step = sliding.tap(number);
    for (size_t axis = 0; axis < 3; ++axis) step[axis] *= sliding.axes[axis].dilation;
    taps_.push_back(point(0, step));
  }
}

WindowWalk::Point WindowWalk::point(int64_t image, const host::Position& position) const {
  return {position, image * strides_[0] + position[0] * strides_[1] + position[1] * strides_[2] +
                        position[2] * strides_[3]};
}

WindowWalk::Point WindowWalk::corner_of(const Odometer& pixel) const {
  const auto& [depth, height, width] = sliding_.axes;
  return point(pixel[0], {depth.source(pixel[1], 0), height.source(pixel[2], 0), width.source(pixel[3], 0)});
}

void WindowWalk::locate(Range pixels, int64_t channel, const float* padding, const float** starts) const {
  const auto& [depth, height, width] = sliding_.axes;
  const int64_t step = width.stride * strides_[3];
  const float* const data = data_;
  int64_t done = 0;
  for (Odometer pixel(pixels_, pixels.first); done < pixels.count; pixel.next()) {
    const Point corner = corner_of(pixel);
    const int64_t length = std::min(pixels.count - done, width.out - pixel[3]);
    const float** to = starts + done;
    for (const Point& tap : taps_) {
      const bool has_row = depth.contains(corner.position[0] + tap.position[0]) &&
                           height.contains(corner.position[1] + tap.position[1]);
      const Range inside = has_row ? inside_of(width, corner.position[2] + tap.position[2], length) : Range{};
      const int64_t offset = corner.offset + tap.offset + channel;
      std::fill_n(to, inside.first, padding);
#pragma GCC unroll 4
      for (int64_t i = inside.first; i < inside.end(); ++i) to[i] = data + (offset + i * step);
      std::fill(to + inside.end(), to + length, padding);
      to += pixels.count;
    }
    done += length;
    pixel.skip(length - 1);
  }
}

void WindowWalk::for_each_run(int64_t first, int64_t count,
                              const std::function<void(const Point&, const Slide&)>& visit) const {
  const host::SlidingAxis& width = sliding_.axes[2];
  const auto [left, right] = std::minmax({int64_t{0}, (width.size - 1) * width.dilation});
  for (Odometer pixel(pixels_, first); count > 0; pixel.next()) {
    const Point corner = corner_of(pixel);
    const int64_t spare = width.in - 1 - (corner.position[2] + right);
    const bool is_whole = corner.position[2] + left >= 0 && spare >= 0;
    const int64_t length = is_whole ? std::min({count, width.out - pixel[3], spare / width.stride + 1}) : 1;
    visit(corner, {length, width.stride * strides_[3]});
    count -= length;
    pixel.skip(length - 1);
  }
}

}  // namespace kiln::cpu
