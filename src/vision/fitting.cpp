#include "vision/fitting.h"

#include <algorithm>
#include <cmath>

namespace kiln::vision {
namespace {

/// Halves go to the even side, as in Python.
int nearest(double value) { return static_cast<int>(std::lrint(value)); }

/// The shorter side is fitted and the other rounded down, as in torchvision.
Rect centre_crop(Size source, Size input, float fraction) {
  // The margin keeps a fraction such as 224 / 232 from losing a pixel to its own rounding.
  const auto uncropped = [&](int length) { return static_cast<int64_t>(length / double{fraction} + 1e-3); };
  constexpr int64_t kLongest = 1 << 30;
  const int64_t least_width = uncropped(input.width);
  const int64_t least_height = uncropped(input.height);
  const auto width =
      static_cast<int>(std::clamp(least_height * source.width / source.height, least_width, kLongest));
  const auto height =
      static_cast<int>(std::clamp(least_width * source.height / source.width, least_height, kLongest));
  return {-nearest((width - input.width) / 2.0), -nearest((height - input.height) / 2.0), width, height};
}

}  // namespace

Placement Fitting::place(Size source) const {
  if (resize == ResizeKind::Crop) return {source, size, centre_crop(source, size, crop_fraction)};
  double ratio = std::min(static_cast<double>(size.width) / source.width,
                          static_cast<double>(size.height) / source.height);
  if (keeps_size) ratio = std::min(ratio, 1.0);
  const auto resized = [&](int length) {
    return std::max(top_left ? static_cast<int>(length * ratio) : nearest(length * ratio), 1);
  };
  const int width = resized(source.width);
  const int height = resized(source.height);
  const Size input{multiple.width > 0 ? next_multiple(width, multiple.width) : size.width,
                   multiple.height > 0 ? next_multiple(height, multiple.height) : size.height};
  if (resize == ResizeKind::Stretch) return {source, input, {0, 0, input.width, input.height}};
  if (top_left) return {source, input, {0, 0, width, height}};
  return {source, input, {(input.width - width) / 2, (input.height - height) / 2, width, height}};
}

Size Fitting::usual_picture() const {
  constexpr int kSide = 1024;
  if (!keeps_size) return size;
  return {multiple.width > 0 ? kSide : size.width, multiple.height > 0 ? kSide : size.height};
}

}  // namespace kiln::vision
