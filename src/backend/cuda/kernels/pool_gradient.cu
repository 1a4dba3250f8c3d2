// Each thread gathers the gradient of one pixel of a pool's input from the windows that hold it, so no two
// threads add to one element. Coordinates are image, channel, depth, height, width.
#include "pointwise.cuh"
#include "window.cuh"

/// Without dilation, only every stride'th tap can be a given pixel.
KILN_DEVICE constexpr int tap_step(int axis) { return window_dilation(axis) == 1 ? window_stride(axis) : 1; }
KILN_DEVICE constexpr int chances_along(int axis) { return ceil_div(window_size(axis), tap_step(axis)); }
constexpr int kChances = chances_along(0) * chances_along(1) * chances_along(2);

/// One of the windows that may hold the pixel `in`, and which tap that is; false if this one does not.
KILN_DEVICE bool window_with(const Args& args, const int* in, unsigned chance, int* out, int& tap) {
  bool found = true;
  tap = 0;
#pragma unroll
  for (int axis = 2, taps = 1; axis >= 0; chance /= chances_along(axis), taps *= window_size(axis--)) {
    const int padded = in[axis] + pad_before(args, axis);
    const int own = unsigned(padded) % tap_step(axis) + chance % chances_along(axis) * tap_step(axis);
    const int corner = padded - own * window_dilation(axis);
    out[axis] = unsigned(corner) / window_stride(axis);
    found &= own < window_size(axis) && corner >= 0 && unsigned(corner) % window_stride(axis) == 0 &&
             out[axis] < output_size(args, axis);
    tap += own * taps;
  }
  return found;
}

/// What the window's average divides by.
KILN_DEVICE int element_count(const Args& args, const int* out) {
  int count = 1;
#pragma unroll
  for (int axis = 0; axis < 3; ++axis) {
    const int low = kCountPadding ? -pad_before(args, axis) : 0;
    const int high = input_size(args, axis) + (kCountPadding ? pad_after(args, axis) : 0);
    int inside = 0;
    for (int i = 0; i < window_size(axis); ++i) {
      const int place = out[axis] * window_stride(axis) + i * window_dilation(axis) - pad_before(args, axis);
      inside += place >= low && place < high;
    }
    count *= inside;
  }
  return count;
}

/// A bit for each element of the vector at `at` that is the first of the greatest in its window.
KILN_DEVICE unsigned winners(const Args& args, const int* at, const int* out, int own_tap) {
  const auto own = load<X, kVector>(args, at);
  unsigned beaten = 0;
#pragma unroll(kTaps <= 9 ? kTaps : 1)
  for (int tap = 0; tap < kTaps; ++tap) {
    int in[kRank] = {at[0], at[1]};
    if (!window_source(args, out, tap, in + 2)) continue;
    const auto other = load<X, kVector>(args, in);
#pragma unroll
    for (int i = 0; i < kVector; ++i)
      beaten |= unsigned(tap < own_tap ? other.get(i) >= own.get(i) : other.get(i) > own.get(i)) << i;
  }
  return ~beaten;
}

KILN_KERNEL(kThreads) {
  using T = Wide<Upstream::Type>;
  int at[kRank];
  if (!begin_pointwise(args, at)) return;
  T sums[kVector] = {};
#pragma unroll 1
  for (int chance = 0; chance < kChances; ++chance) {
    int out[kRank] = {at[0], at[1]}, tap;
    if (!window_with(args, at + 2, chance, out + 2, tap)) continue;
    const auto upstream = load<Upstream, kVector>(args, out);
    const unsigned takers = kMax ? winners(args, at, out + 2, tap) : ~0U;
    const T count = kMax ? 1 : element_count(args, out + 2);
#pragma unroll
    for (int i = 0; i < kVector; ++i) sums[i] += takers >> i & 1 ? upstream.get(i) / count : T(0);
  }
  store<Out>(args, at, sums);
}
