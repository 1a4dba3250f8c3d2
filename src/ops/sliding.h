// A window's geometry once the sizes are known, for the host's convolution and pooling kernels.
#pragma once

#include <array>

#include "ops/window.h"

namespace kiln::host {

struct SlidingAxis {
  int64_t in = 1;
  int64_t out = 1;
  int64_t size = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t pad_before = 0;
  int64_t pad_after = 0;

  /// Where output `position` reads with window element `tap`; it may lie outside the input.
  int64_t source(int64_t position, int64_t tap) const {
    return position * stride + tap * dilation - pad_before;
  }
  /// The same for a transposed convolution; -1 between two input elements.
  int64_t transposed_source(int64_t position, int64_t tap) const {
    const int64_t spread = position + pad_before - tap * dilation;
    return spread % stride == 0 ? spread / stride : -1;
  }
  bool contains(int64_t source) const { return source >= 0 && source < in; }
};

using Position = std::array<int64_t, 3>;

/// Always three spatial axes: a window with fewer gets leading axes of size 1.
struct Sliding {
  std::array<SlidingAxis, 3> axes;

  Sliding(const Window& window, const Operands& operands);

  int64_t taps() const { return axes[0].size * axes[1].size * axes[2].size; }
  /// Output pixels in one image.
  int64_t pixels() const { return axes[0].out * axes[1].out * axes[2].out; }
  /// The input pixel, counted through the batch, that an output pixel reads with a tap; -1 for none.
  int64_t source_pixel(int64_t pixel_number, int64_t tap_number, bool transposed = false) const;
  /// How many elements of a pixel's window lie inside the input and its padding.
  int64_t padded_taps(int64_t pixel_number) const;
  Position tap(int64_t number) const {
    return {number / (axes[1].size * axes[2].size), number / axes[2].size % axes[1].size,
            number % axes[2].size};
  }
  /// `number` may run on through the batch.
  Position pixel(int64_t number) const {
    return {number / (axes[1].out * axes[2].out) % axes[0].out, number / axes[2].out % axes[1].out,
            number % axes[2].out};
  }
};

}  // namespace kiln::host
