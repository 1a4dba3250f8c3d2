// Every scalar function, written once for the host compiler and NVRTC. T is float, double or int64.
// Truth values are int64 zeros and ones.
#pragma once

#ifdef __CUDACC_RTC__
#define KILN_SHARED __device__ __forceinline__
#else
#include <cmath>
#include <cstdint>
#define KILN_SHARED inline
#endif

namespace kiln::scalar {

#ifdef __CUDACC_RTC__
using Int = long long;
using Unsigned = unsigned long long;
#define KILN_MATH ::
#else
using Int = int64_t;
using Unsigned = uint64_t;
#define KILN_MATH std::
#endif

template <class T>
constexpr bool kInteger = T(1) / T(2) == T(0);

// clang-format off
#define KILN_LIBRARY_FUNCTION(name, call) \
  template <class T> KILN_SHARED T name(T x) { return KILN_MATH call(x); }
KILN_LIBRARY_FUNCTION(exp, exp)     KILN_LIBRARY_FUNCTION(log, log)     KILN_LIBRARY_FUNCTION(sqrt, sqrt)
KILN_LIBRARY_FUNCTION(sin, sin)     KILN_LIBRARY_FUNCTION(cos, cos)     KILN_LIBRARY_FUNCTION(tan, tan)
KILN_LIBRARY_FUNCTION(asin, asin)   KILN_LIBRARY_FUNCTION(acos, acos)   KILN_LIBRARY_FUNCTION(atan, atan)
KILN_LIBRARY_FUNCTION(sinh, sinh)   KILN_LIBRARY_FUNCTION(cosh, cosh)   KILN_LIBRARY_FUNCTION(tanh, tanh)
KILN_LIBRARY_FUNCTION(asinh, asinh) KILN_LIBRARY_FUNCTION(acosh, acosh) KILN_LIBRARY_FUNCTION(atanh, atanh)
KILN_LIBRARY_FUNCTION(erf, erf)     KILN_LIBRARY_FUNCTION(expm1, expm1) KILN_LIBRARY_FUNCTION(log1p, log1p)
KILN_LIBRARY_FUNCTION(floor, floor) KILN_LIBRARY_FUNCTION(ceil, ceil)   KILN_LIBRARY_FUNCTION(round, rint)
#undef KILN_LIBRARY_FUNCTION

template <class T> KILN_SHARED Int equal(T a, T b) { return a == b; }
template <class T> KILN_SHARED Int less(T a, T b) { return a < b; }
template <class T> KILN_SHARED Int less_equal(T a, T b) { return a <= b; }
template <class T> KILN_SHARED Int is_nan(T x) { return x != x; }
template <class T> KILN_SHARED T bitwise_and(T a, T b) { return a & b; }
template <class T> KILN_SHARED T bitwise_or(T a, T b) { return a | b; }
template <class T> KILN_SHARED T bitwise_xor(T a, T b) { return a ^ b; }
template <class T> KILN_SHARED T where(Int condition, T a, T b) { return condition ? a : b; }
// NaN wins, as in NumPy.
template <class T> KILN_SHARED T max(T a, T b) { return a > b || a != a ? a : b; }
template <class T> KILN_SHARED T min(T a, T b) { return a < b || a != a ? a : b; }
template <class T> KILN_SHARED T relu(T x) { return x < T(0) ? T(0) : x; }
template <class T> KILN_SHARED T sign(T x) { return x > T(0) ? T(1) : x < T(0) ? T(-1) : x; }
// clang-format on

// Integers wrap around, and division by zero gives zero.
template <class T>
KILN_SHARED T add(T a, T b) {
  if constexpr (kInteger<T>) return T(Unsigned(a) + Unsigned(b));
  return a + b;
}
template <class T>
KILN_SHARED T sub(T a, T b) {
  if constexpr (kInteger<T>) return T(Unsigned(a) - Unsigned(b));
  return a - b;
}
template <class T>
KILN_SHARED T mul(T a, T b) {
  if constexpr (kInteger<T>) return T(Unsigned(a) * Unsigned(b));
  return a * b;
}
template <class T>
KILN_SHARED T neg(T x) {
  return mul(x, T(-1));
}
template <class T>
KILN_SHARED T abs(T x) {
  return x <= T(0) ? sub(T(0), x) : x;
}
template <class T>
KILN_SHARED T div(T a, T b) {
  if constexpr (kInteger<T>) {
    if (b == 0 || b == -1) return mul(a, b);
  }
  return a / b;
}
/// The remainder with the sign of `a`.
template <class T>
KILN_SHARED T fmod(T a, T b) {
  if constexpr (kInteger<T>) {
    return b == 0 || b == -1 ? 0 : a % b;
  } else {
    return KILN_MATH fmod(a, b);
  }
}
/// The remainder with the sign of `b`.
template <class T>
KILN_SHARED T mod(T a, T b) {
  const T rest = fmod(a, b);
  return rest != T(0) && (rest < T(0)) != (b < T(0)) ? rest + b : rest;
}
template <class T>
KILN_SHARED T pow(T base, T exponent) {
  if constexpr (kInteger<T>) {
    if (exponent < 0 && base != 1 && base != -1) return 0;
    T result = 1;
    for (auto rest = Unsigned(exponent); rest != 0; rest /= 2, base = mul(base, base)) {
      if (rest % 2 != 0) result = mul(result, base);
    }
    return result;
  } else {
    return KILN_MATH pow(base, exponent);
  }
}

/// Rounds toward zero and saturates. NaN gives zero.
template <class T>
KILN_SHARED Int to_integer(T x) {
  constexpr Int kLargest = 0x7fffffffffffffff;
  if (x != x) return 0;
  if (x >= T(kLargest)) return kLargest;
  return x <= -T(kLargest) ? -kLargest - 1 : Int(x);
}

template <class T>
KILN_SHARED T sigmoid(T x) {
  return T(1) / (T(1) + exp(-x));
}
template <class T>
KILN_SHARED T gelu(T x) {
  return T(0.5) * x * (T(1) + erf(x * T(0.70710678118654752440)));
}

#ifdef KILN_APPROXIMATE_MATH
// For results that are about to be rounded to FP16. The errors are far below that rounding.
template <>
KILN_SHARED float sigmoid(float x) {
  float power, result;
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(power) : "f"(x * -1.44269504f));
  asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(result) : "f"(1.0f + power));
  return result;
}
/// The normal distribution's logit is fitted by an odd polynomial; the result is within 3e-5.
template <>
KILN_SHARED float gelu(float x) {
  const float square = fminf(x * x, 49.0f);
  return x * sigmoid(x * (1.59501577f + square * (0.0740112932f + square * -0.000703033749f)));
}
#endif

template <class T>
KILN_SHARED T silu(T x) {
  return x * sigmoid(x);
}
template <class T>
KILN_SHARED T gelu_tanh(T x) {
  return x * sigmoid(T(1.5957691216057307) * (x + T(0.044715) * x * x * x));
}
template <class T>
KILN_SHARED T softplus(T x) {
  return relu(x) + log1p(exp(-abs(x)));
}

#undef KILN_MATH

}  // namespace kiln::scalar
