// The product for integers and doubles: one thread for each result.
#include "gemm.cuh"
#include "pointwise.cuh"

KILN_KERNEL(kThreads) {
  int at[kRank];
  if (!begin_pointwise(args, at)) return;

  const Pixel pixel = pixel_of(args, at[1]);
  Wide<A::Type> sum[1] = {};
  for (int tap = 0; tap < kTaps; ++tap) {
    int a_at[6] = {at[0], pixel.image};
    if (!window_source(args, pixel.position, tap, a_at + 2)) continue;
    for (a_at[5] = 0; a_at[5] < CHANNELS; ++a_at[5]) {
      const int b_at[3] = {at[0], at[2], tap * CHANNELS + a_at[5]};
      sum[0] = scalar::add(sum[0], scalar::mul(load_one<A>(args, a_at), load_one<B>(args, b_at)));
    }
  }
  Epilogue::apply(args, at, sum);
}
