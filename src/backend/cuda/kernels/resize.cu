// Nearest, linear and cubic resampling of kAxes axes, none of which is the vector axis.
#include "pointwise.cuh"
#include "resample.h"

constexpr int kTapsPerAxis = 1 << kInterpolation;
constexpr int kCorners = 1 << kInterpolation * kAxes;

KILN_KERNEL(kThreads) {
  using T = Wide<X::Type>;
  int at[kRank];
  if (!begin_pointwise(args, at)) return;

  const scalar::Resampling how{scalar::Interpolation(kInterpolation), scalar::Alignment(kAlignment),
                               scalar::Rounding(kRounding), CUBIC_A, kExcludeOutside};
  scalar::Taps taps[larger(kAxes, 1)];
#pragma unroll
  for (int i = 0; i < kAxes; ++i) {
    taps[i] = scalar::resize_taps(how, at[resized_axis(i)], input_size(args, i), output_size(args, i),
                                  __int_as_float(scale_bits(i)));
  }
  T result[kVector] = {};
#pragma unroll(kCorners <= 64 ? kCorners : 1)
  for (int corner = 0; corner < kCorners; ++corner) {
    int in[kRank];
    for (int axis = 0; axis < kRank; ++axis) in[axis] = at[axis];
    float weight = 1;
#pragma unroll
    for (int i = 0; i < kAxes; ++i) {
      const int tap = (corner >> kInterpolation * i) % kTapsPerAxis;
      in[resized_axis(i)] = taps[i].index[tap];
      weight *= taps[i].weight[tap];
    }
    const auto x = load<X, kVector>(args, in);
#pragma unroll
    for (int i = 0; i < kVector; ++i) {
      result[i] = kCorners == 1 ? x.get(i) : result[i] + T(weight) * x.get(i);
    }
  }
  store<Out>(args, at, result);
}
