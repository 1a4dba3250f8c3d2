// How large a picture becomes, and where it lies in the model's input.
#pragma once

#include "vision/options.h"
#include "vision/placement.h"

namespace kiln::vision {

struct Fitting {
  ResizeKind resize = ResizeKind::Stretch;
  Size size;  ///< The input's; the largest, along an axis that has a multiple.
  /// Along an axis where this is not zero, the input is only the next multiple that holds the picture.
  Size multiple;
  bool keeps_size = false;  ///< Only a picture that does not fit `size` is resized.
  bool top_left = false;    ///< A letterbox rounds its sizes down, and pads only on the right and below.
  float crop_fraction = 1;

  Placement place(Size source) const;
  /// The size of a tile, and of the picture to tune for, where the caller gives none.
  Size usual_picture() const;
};

inline int next_multiple(int length, int multiple) { return (length + multiple - 1) / multiple * multiple; }

}  // namespace kiln::vision
