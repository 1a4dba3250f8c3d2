#include "backend/cpu/window_walk.h"

namespace kiln::cpu {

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
  for_each_run(pixels.first, pixels.count, [&](const Point& corner, const Slide slide) {
    const float** to = starts;
    for (const Point& tap : taps_) {
      const float* const first = at(corner, tap);
      const float* const start = first ? first + channel : padding;
      const int64_t step = first ? slide.step : 0;
      for (int64_t i = 0; i < slide.count; ++i) to[i] = start + i * step;
      to += pixels.count;
    }
    starts += slide.count;
  });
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
