// Padding. The vector axis is not padded.
#include "pointwise.cuh"
#include "resample.h"

KILN_KERNEL(kThreads) {
  int at[kRank];
  if (!begin_pointwise(args, at)) return;

  int in[kRank];
  bool inside = true;
#pragma unroll
  for (int axis = 0; axis < kRank; ++axis) {
    in[axis] =
        scalar::pad_source(scalar::PadMode(kMode), at[axis] - pad_before(args, axis), input_size(args, axis));
    inside &= in[axis] >= 0;
  }
  Wide<X::Type> result[kVector];
  if (inside) {
    const auto x = load<X, kVector>(args, in);
#pragma unroll
    for (int i = 0; i < kVector; ++i) result[i] = widen(x.at[i]);
  } else {
    for (auto& value : result) value = load_one<Filler>(args, at);
  }
  store<Out>(args, at, result);
}
