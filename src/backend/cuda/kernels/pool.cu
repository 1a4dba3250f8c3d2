// Maximum and average pooling. Coordinates are image, channel, depth, height, width.
#include "pointwise.cuh"
#include "window.cuh"

KILN_DEVICE bool inside_padding(const Args& args, const int* in) {
  bool inside = true;
#pragma unroll
  for (int axis = 0; axis < 3; ++axis) inside &= in[axis] < input_size(args, axis) + pad_after(args, axis);
  return inside;
}

KILN_KERNEL(kThreads) {
  using T = Wide<X::Type>;
  int at[kRank];
  if (!begin_pointwise(args, at)) return;

  T result[kVector];
  for (T& value : result) value = IDENTITY;
  int count = 0;
#pragma unroll(kTaps <= 32 ? kTaps : 4)
  for (int tap = 0; tap < kTaps; ++tap) {
    int in[kRank] = {at[0], at[1]};
    const bool inside = window_source(args, at + 2, tap, in + 2);
    count += kCountPadding ? inside_padding(args, in + 2) : inside;
    // Padding reads a real element and ignores it, so that no branch keeps the loads apart.
    for (int axis = 2; axis < kRank; ++axis) in[axis] = inside ? in[axis] : 0;
    const auto x = load<X, kVector>(args, in);
#pragma unroll
    for (int i = 0; i < kVector; ++i) {
      const T next = kMax ? scalar::max(result[i], x.get(i)) : result[i] + x.get(i);
      result[i] = inside ? next : result[i];
    }
  }
  if (!kMax) {
    for (T& value : result) value = scalar::div(value, T(larger(count, 1)));
  }
  store<Out>(args, at, result);
}
