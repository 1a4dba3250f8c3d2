// Maximum and average pooling. Coordinates are image, channel, depth, height, width.
#include "pointwise.cuh"
#include "window.cuh"

KILN_DEVICE bool inside_padding(const Args& args, const int* at, int tap) {
  int in[3];
  window_source(args, at + 2, tap, in);
  bool inside = true;
#pragma unroll
  for (int axis = 0; axis < 3; ++axis) inside &= in[axis] < input_size(args, axis) + pad_after(args, axis);
  return inside;
}

/// Where a tap reads. Padding reads a real element and ignores it, so that no branch keeps the loads apart.
KILN_DEVICE bool place_of_tap(const Args& args, const int* at, int tap, int (&in)[kRank]) {
  in[0] = at[0];
  in[1] = at[1];
  const bool inside = window_source(args, at + 2, tap, in + 2);
  for (int axis = 2; axis < kRank; ++axis) in[axis] = inside ? in[axis] : 0;
  return inside;
}

#if __CUDA_ARCH__ >= 800
constexpr bool kComparesWords = kLevel<X::Type> || kSame<X::Type, Half>;
#else
constexpr bool kComparesWords = kLevel<X::Type>;
#endif

/// Compares four levels or two halves, without widening them.
template <class T>
KILN_DEVICE unsigned greater_word(unsigned a, unsigned b) {
  if constexpr (kSame<T, Half>) {
    asm("max.NaN.f16x2 %0, %0, %1;" : "+r"(a) : "r"(b));
    return a;
  } else {
    return kSame<T, Level<signed char>> ? __vmaxs4(a, b) : __vmaxu4(a, b);
  }
}

template <class T>
KILN_DEVICE void greatest_words(const Args& args, const int* at) {
  PackOf<Out, kVector> result;
  for (unsigned& word : result.registers)
    word = kSame<T, Half> ? 0xfc00fc00 : kSame<T, Level<signed char>> ? 0x80808080 : 0;
#pragma unroll(kTaps <= 32 ? kTaps : 4)
  for (int tap = 0; tap < kTaps; ++tap) {
    int in[kRank];
    const bool inside = place_of_tap(args, at, tap, in);
    const auto x = load<X, kVector>(args, in);
#pragma unroll
    for (int i = 0; i < kVector * sizeof(T) / 4; ++i) {
      if (inside) result.registers[i] = greater_word<T>(result.registers[i], x.registers[i]);
    }
  }
  store_pack<Out>(args, at, result);
}

KILN_KERNEL(kThreads) {
  using T = Wide<X::Type>;
  int at[kRank];
  if (!begin_pointwise(args, at)) return;
  if constexpr (kMax && kComparesWords && kSame<X::Type, Out::Type> && kVector * sizeof(X::Type) % 4 == 0)
    return greatest_words<X::Type>(args, at);

  T result[kVector];
  for (T& value : result) value = IDENTITY;
  int count = 0;
#pragma unroll(kTaps <= 32 ? kTaps : 4)
  for (int tap = 0; tap < kTaps; ++tap) {
    int in[kRank];
    const bool inside = place_of_tap(args, at, tap, in);
    count += kCountPadding ? inside_padding(args, at, tap) : inside;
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
