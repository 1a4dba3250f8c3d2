// How a kernel's coordinates reach a tensor's elements.
#pragma once

#include "backend/cuda/kernel.h"

namespace kiln::cuda {

/// `extent` elements that lie `stride` apart.
struct Run {
  Dim extent;
  Dim stride;
};

/// One of a kernel's coordinates. It counts through one or more of a tensor's axes, outermost first.
using Coordinate = std::vector<Run>;

/// Joins the runs that one stride can walk, and drops those of one element.
Coordinate merged(const Coordinate& runs);
/// The coordinate that counts through `axes` of `view`.
Coordinate along(const View& view, const std::vector<int>& axes);
/// first, first + 1, ..., end - 1.
std::vector<int> axes_from(int first, int end);
Dim extent_of(const Coordinate& coordinate);
/// The distance between neighbours; zero if there are none.
Dim step_of(const Coordinate& coordinate);

struct Access {
  Address address;
  std::vector<Coordinate> coordinates;
  /// Stores clamp to FP16's range. One large activation then costs a little accuracy, where an infinity
  /// would spread NaN through every later layer.
  bool saturates = false;

  /// How many elements, up to `most`, can be moved as one aligned word along `coordinate`.
  int pack(int coordinate, int most) const;
};

/// The largest power of two, up to `most`, such that no vector of that length along `coordinate` straddles
/// two runs in any of the tensors.
int vector_length(const std::vector<Access>& tensors, int coordinate, int most = 8);

}  // namespace kiln::cuda
