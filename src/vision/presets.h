// The preprocessing of some well-known training pipelines.
#pragma once

#include "vision/description.h"

namespace kiln::vision {

/// What applies where the caller sets nothing. The defaults here are those of a model with no preset.
struct PresetValues {
  ResizeKind resize = ResizeKind::Auto;  ///< Auto stretches, or letterboxes where no size is known.
  Interpolation interpolation = Interpolation::Bilinear;
  ColorOrder color = ColorOrder::Rgb;
  float scale = 1.0F / 255;
  std::array<float, 3> mean{0, 0, 0};  ///< Of red, green and blue, as `deviation` is.
  std::array<float, 3> deviation{1, 1, 1};
  float fill = 114;
  float crop_fraction = 1;
  std::optional<Size> size;  ///< For a model with a dynamic size, as `size_multiple` is.
  std::optional<int> size_multiple;
  bool top_left = false;  ///< A letterbox rounds its sizes down, and pads only on the right and below.
};

PresetValues preset_values(const Description& description);

}  // namespace kiln::vision
