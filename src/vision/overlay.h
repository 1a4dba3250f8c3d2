#pragma once

#include "core/files.h"
#include "vision/prediction.h"

namespace kiln::vision {

/// The picture as Rgb8, with the prediction drawn on it. A picture whose longer side is past `longest_side` is
/// shrunk by a whole factor, and one whose longer side is under 160 is enlarged by one, to make room for
/// labels. A name that the font cannot write becomes "class N". Throws InvalidArgument if the prediction is for
/// a picture of another size.
Image draw_overlay(const ImageView& picture, const Prediction& prediction, int longest_side = 8192);

}  // namespace kiln::vision
