// A thread for each sum, for depthwise filters and FP64.
#include "pointwise.cuh"
#include "weight_gradient.cuh"

KILN_KERNEL(kThreads) {
  int at[kRank];
  if (!begin_pointwise(args, at)) return;
  Wide<X::Type> sum[1] = {};
  const int first = at[0] * PART_PIXELS;
#pragma unroll 4
  for (int pixel = first; pixel < smaller(first + PART_PIXELS, PIXELS); ++pixel) {
    const int own[3] = {at[1], pixel, at[2]};
    int in[6];
    if (locate_in_x(args, at[1], pixel, at[3], in))
      sum[0] += load_one<Upstream>(args, own) * load_one<X>(args, in);
  }
  store<Out>(args, at, sum);
}
