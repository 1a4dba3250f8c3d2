// Out[part, group, filter, column] = sum over the part's pixels of Upstream[group, pixel, filter] times what
// that pixel's window reads in X[group, image, depth, height, width, channel]. A column is a tap and a channel.
#pragma once

#include "window.cuh"

/// Where a column reads X for one output pixel; false if that is padding.
KILN_DEVICE bool locate_in_x(const Args& args, int group, unsigned pixel_number, unsigned column,
                             int (&at)[6]) {
  const Pixel pixel = pixel_of(args, pixel_number);
  const unsigned tap = kTaps == 1 ? 0 : over_channel_count(args, 0, column);
  at[0] = group;
  at[1] = pixel.image;
  at[5] = column - tap * channel_count(args, 0);
  return window_source(args, pixel.position, tap, at + 2);
}
