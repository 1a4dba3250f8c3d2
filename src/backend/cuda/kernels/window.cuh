// Sliding windows. The spatial axes are always depth, height and width; absent ones have size 1.
#pragma once

constexpr int kTaps = window_size(0) * window_size(1) * window_size(2);

KILN_DEVICE constexpr int tap_along(int axis, unsigned tap) {
  if (axis == 2) return tap % window_size(2);
  return axis == 1 ? tap / window_size(2) % window_size(1) : tap / (window_size(2) * window_size(1));
}

/// Where window element number `tap` reads for the output position `out`; false if that is padding.
KILN_DEVICE bool window_source(const Args& args, const int* out, int tap, int* in) {
  bool inside = true;
#pragma unroll
  for (int axis = 0; axis < 3; ++axis) {
    const int reach = tap_along(axis, tap) * window_dilation(axis) - pad_before(args, axis);
    if (kTransposed) {
      const int spread = out[axis] - reach;
      in[axis] = unsigned(spread) / window_stride(axis);
      inside &= spread >= 0 && unsigned(spread) % window_stride(axis) == 0;
    } else {
      in[axis] = out[axis] * window_stride(axis) + reach;
    }
    if (!always_inside(axis)) inside &= unsigned(in[axis]) < unsigned(input_size(args, axis));
  }
  return inside;
}

struct Pixel {
  int image;
  int position[3];
};

/// An output pixel, from its number in the batch.
KILN_DEVICE Pixel pixel_of(const Args& args, unsigned row) {
  Pixel pixel;
#pragma unroll
  for (int axis = 2; axis >= 0; --axis) {
    const unsigned outer = over_output_size(args, axis, row);
    pixel.position[axis] = row - outer * output_size(args, axis);
    row = outer;
  }
  pixel.image = row;
  return pixel;
}
