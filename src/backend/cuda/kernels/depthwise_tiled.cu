// A depthwise convolution of images in which each thread makes kTileHeight x kTileWidth pixels, and loads each
// pixel that they read once. Coordinates are image, channel, depth, height, width; the threads count tiles.
#include "pointwise.cuh"

constexpr int kPatchHeight =
    (kTileHeight - 1) * window_stride(1) + (window_size(1) - 1) * window_dilation(1) + 1;
constexpr int kPatchWidth = (kTileWidth - 1) * window_stride(2) + (window_size(2) - 1) * window_dilation(2) + 1;

using Sums = float[kTileWidth][kVector];
using Line = float[kPatchWidth][kVector];

/// `at` is the line's first pixel, which may be padding. The compiler drops the pixels that no tap reads.
KILN_DEVICE void load_line(const Args& args, const int* at, Line& line) {
  const bool inside = unsigned(at[3]) < unsigned(input_size(args, 1));
  const auto* first = address<X>(args, at);
#pragma unroll
  for (int x = 0; x < kPatchWidth; ++x) {
    const int across[kRank] = {0, 0, 0, 0, x};
    PackOf<X, kVector> pixel;
    for (auto& word : pixel.words) word = {};
    if (inside && unsigned(at[4] + x) < unsigned(input_size(args, 2)))
      pixel = load_from<X, kVector>(args, first + X::offset(args, across));
#pragma unroll
    for (int i = 0; i < kVector; ++i) line[x][i] = pixel.get(i);
  }
}

KILN_DEVICE void add_line(const Args& args, int channel, int tap_y, const Line& line, Sums& sums) {
  const int filter[2] = {channel, 0};
#pragma unroll
  for (int tap_x = 0; tap_x < window_size(2); ++tap_x) {
    const int at[2] = {0, tap_y * window_size(2) + tap_x};
    const auto weights =
        load_from<Weights, kVector>(args, address<Weights>(args, filter) + Weights::offset(args, at));
#pragma unroll
    for (int x = 0; x < kTileWidth; ++x) {
#pragma unroll
      for (int i = 0; i < kVector; ++i)
        sums[x][i] += line[x * window_stride(2) + tap_x * window_dilation(2)][i] * weights.get(i);
    }
  }
}

KILN_KERNEL(kThreads) {
  int at[kRank];
  if (!begin_pointwise(args, at)) return;
  const int top = at[3] * kTileHeight;
  const int left = at[4] * kTileWidth;

  Sums sums[kTileHeight] = {};
#pragma unroll
  for (int row = 0; row < kPatchHeight; ++row) {
    const int first[kRank] = {at[0], at[1], 0, top * window_stride(1) - pad_before(args, 1) + row,
                              left * window_stride(2) - pad_before(args, 2)};
    Line line;
    load_line(args, first, line);
#pragma unroll
    for (int y = 0; y < kTileHeight; ++y) {
      const int reach = row - y * window_stride(1);
      if (reach >= 0 && reach % window_dilation(1) == 0 && reach / window_dilation(1) < window_size(1))
        add_line(args, at[1], reach / window_dilation(1), line, sums[y]);
    }
  }
#pragma unroll
  for (int i = 0; i < kTileHeight * kTileWidth; ++i) {
    const int out[kRank] = {at[0], at[1], 0, top + i / kTileWidth, left + i % kTileWidth};
    if (out[3] < output_size(args, 1) && out[4] < output_size(args, 2))
      Epilogue::apply(args, out, sums[i / kTileWidth][i % kTileWidth]);
  }
}
