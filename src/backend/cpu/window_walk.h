#pragma once

#include "backend/cpu/rows.h"
#include "ops/sliding.h"

namespace kiln::cpu {

/// The windows that slide over an image [N, spatial..., C], one for each output pixel of the batch.
class WindowWalk {
 public:
  /// A place in the input, or a step from one. Only a place inside the input may be read.
  struct Point {
    host::Position position;
    int64_t offset;
  };

  WindowWalk(const host::Sliding& sliding, const FloatView& x);

  /// The step from a window's corner to each of its elements.
  const std::vector<Point>& taps() const { return taps_; }

  /// LeftRows::starts for the windows of some output pixels, from `channel` on, with a segment for each
  /// element.
  void locate(Range pixels, int64_t channel, const float* padding, const float** starts) const;

  /// Calls `visit(corner, slide)` for `count` output pixels, in runs along a row whose windows have the same
  /// elements inside the input.
  void for_each_run(int64_t first, int64_t count,
                    const std::function<void(const Point&, const Slide&)>& visit) const;

  /// The first channel of a window's element; null in the padding.
  const float* at(const Point& corner, const Point& tap) const {
    for (size_t axis = 0; axis < 3; ++axis) {
      if (!sliding_.axes[axis].contains(corner.position[axis] + tap.position[axis])) return nullptr;
    }
    return data_ + (corner.offset + tap.offset);
  }

 private:
  Point point(int64_t image, const host::Position& position) const;
  Point corner_of(const Odometer& pixel) const;

  host::Sliding sliding_;
  const float* data_;
  Extents pixels_;
  std::array<int64_t, 4> strides_{};
  std::vector<Point> taps_;
};

}  // namespace kiln::cpu
