// What the loops of every Simd table share. Only the simd*.cpp files include it.
//
// The linker keeps one copy of each inline function, whichever instruction set it was compiled for. So
// everything in the simd_*.h files is a member of a template on the instruction set, and calls nothing but
// xsimd and the compiler's intrinsics.
#pragma once

#include <xsimd/xsimd.hpp>

#include "backend/cpu/simd.h"

namespace kiln::cpu {

template <class Arch>
struct SimdLanes {
  using Vector = xsimd::batch<float, Arch>;
  using Integers = xsimd::batch<int32_t, Arch>;
  using Shorts = xsimd::batch<int16_t, Arch>;
  static constexpr int64_t kLanes = Vector::size;
  static constexpr int kRows = Simd::kRows;

  static Vector load(const float* from) { return Vector::load_unaligned(from); }

  /// Touches no memory past the first `count` floats.
  static Vector load_part(const float* from, int64_t count, float filler = 0) {
#if defined(__AVX512F__)
    return _mm512_mask_loadu_ps(Vector(filler), first_lanes(count).mask(), from);
#elif defined(__AVX2__)
    const auto inside = first_lanes(count);
    return xsimd::select(inside, Vector(_mm256_maskload_ps(from, _mm256_castps_si256(inside))), Vector(filler));
#else
    float lanes[kLanes];
    for (int64_t i = 0; i < kLanes; ++i) lanes[i] = i < count ? from[i] : filler;
    return load(lanes);
#endif
  }

  /// Fewer than a whole vector.
  static void store_part(Vector value, float* to, int64_t count) {
#ifdef __AVX512F__
    _mm512_mask_storeu_ps(to, first_lanes(count).mask(), value);
#elif defined(__AVX2__)
    // AMD's masked stores are slow.
    __m128 rest = _mm256_castps256_ps128(value);
    if ((count & 4) != 0) {
      _mm_storeu_ps(to, rest);
      rest = _mm256_extractf128_ps(value, 1);
    }
    if ((count & 2) != 0) {
      _mm_storeu_si64(to + (count & 4), _mm_castps_si128(rest));
      rest = _mm_movehl_ps(rest, rest);
    }
    if ((count & 1) != 0) _mm_store_ss(to + count - 1, rest);
#else
    float lanes[kLanes];
    value.store_unaligned(lanes);
#pragma GCC unroll 8
    for (int64_t i = 0; i < kLanes; ++i) {
      if (i < count) to[i] = lanes[i];
    }
#endif
  }

  // As in scalar.h, NaN wins.
  static Vector max(Vector a, Vector b) { return xsimd::select(a != a, a, at_least(a, b)); }
  static Vector min(Vector a, Vector b) { return xsimd::select(a != a, a, at_most(a, b)); }
  static Vector relu(Vector x) { return at_least(0.0F, x); }

  // These give `x` on a tie or a NaN, as x86's instructions do.
  static Vector at_least(Vector bound, Vector x) {
#if defined(__AVX512F__)
    return _mm512_max_ps(bound, x);
#elif defined(__AVX2__)
    return _mm256_max_ps(bound, x);
#else
    return xsimd::select(bound > x, bound, x);
#endif
  }
  static Vector at_most(Vector bound, Vector x) {
#if defined(__AVX512F__)
    return _mm512_min_ps(bound, x);
#elif defined(__AVX2__)
    return _mm256_min_ps(bound, x);
#else
    return xsimd::select(bound < x, bound, x);
#endif
  }

  /// Calls `body(read, write)` for each vector along rows of `length`. Those two move its lanes of any row.
  template <class Body>
  static void for_each_vector(int64_t length, const Body& body) {
    int64_t i = 0;
    for (; i + kLanes <= length; i += kLanes) {
      body([i](const float* row) { return load(row + i); },
           [i](float* row, Vector value) { value.store_unaligned(row + i); });
    }
    if (i == length) return;
    body([=](const float* row) { return load_part(row + i, length - i); },
         [=](float* row, Vector value) { store_part(value, row + i, length - i); });
  }

  /// Stores `compute(read)` for each vector of a row.
  template <class Compute>
  static void fill_row(float* result, int64_t length, const Compute& compute) {
    for_each_vector(length, [&](const auto& read, const auto& write) { write(result, compute(read)); });
  }

 private:
  static auto first_lanes(int64_t count) {
    static constexpr float kNumbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    return load(kNumbers) < Vector(static_cast<float>(count));
  }
};

}  // namespace kiln::cpu
