// A convolution with one filter for each channel. Coordinates are image, channel, depth, height, width.
#include "pointwise.cuh"
#include "window.cuh"

KILN_KERNEL(kThreads) {
  using T = Wide<X::Type>;
  int at[kRank];
  if (!begin_pointwise(args, at)) return;

  Epilogue::Fetched<kVector> fetched;
  fetched.fetch(args, at);
  T sum[kVector] = {};
#pragma unroll(kTaps <= 25 ? kTaps : window_size(2))
  for (int tap = 0; tap < kTaps; ++tap) {
    int in[kRank] = {at[0], at[1]};
    const int weight_at[2] = {at[1], tap};
    const auto weights = load<Weights, kVector>(args, weight_at);
    PackOf<X, kVector> x = {};
    if (window_source(args, at + 2, tap, in + 2)) x = load<X, kVector>(args, in);
#pragma unroll
    for (int i = 0; i < kVector; ++i) sum[i] += x.get(i) * weights.get(i);
  }
  fetched.finish(args, at, sum);
}
