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

std::vector<WindowWalk::Point> WindowWalk::corners(int64_t first, int64_t count) const {
  const auto& [depth, height, width] = sliding_.axes;
  std::vector<Point> result(count);
  Odometer pixel(pixels_, first);
  for (Point& corner : result) {
    corner =
        point(pixel[0], {depth.source(pixel[1], 0), height.source(pixel[2], 0), width.source(pixel[3], 0)});
    pixel.next();
  }
  return result;
}

}  // namespace kiln::cpu
