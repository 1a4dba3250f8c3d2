// The inner kernels of products. See simd_lanes.h.
#pragma once

#include "backend/cpu/simd_lanes.h"

namespace kiln::cpu {

template <class Arch>
class SimdProducts : SimdLanes<Arch> {
  using Lanes = SimdLanes<Arch>;
  using Lanes::kLanes, Lanes::load, Lanes::for_each_vector;
  using typename Lanes::Integers, typename Lanes::Vector;

 public:
  static constexpr int64_t kPanel = 2 * kLanes;

  static void multiply_floats(const PanelProduct& product) { multiply<Vector>(product); }
  static void multiply_pairs(const PanelProduct& product) { multiply<Integers>(product); }

  static void weigh(const RowSet& set, const float* const* weights, const Slide& slide, float* result) {
    constexpr int kTogether = 4;
    int64_t done = 0;
    for (; done + kTogether <= slide.count; done += kTogether)
      weigh_together<kTogether>(set, weights, done * slide.step, slide.step, result + done * set.length);
    for (; done < slide.count; ++done)
      weigh_together<1>(set, weights, done * slide.step, slide.step, result + done * set.length);
  }

 private:
  static Vector add_product(Vector a, Vector b, Vector sum) { return xsimd::fma(a, b, sum); }

  static Integers add_product(Vector a, Vector b, Integers sum) {
    const Integers left = xsimd::bitwise_cast<int32_t>(a), right = xsimd::bitwise_cast<int32_t>(b);
#if defined(__AVX512F__)
    sum += Integers(_mm512_madd_epi16(left, right));
#elif defined(__AVX2__)
    sum += Integers(_mm256_madd_epi16(left, right));
#elif defined(__SSE2__)
    sum += Integers(_mm_madd_epi16(left, right));
#else
    sum += (left >> 16) * (right >> 16) + ((left << 16) >> 16) * ((right << 16) >> 16);
#endif
#ifdef __SSE2__
    // Otherwise the compiler reorders the additions, and runs out of registers.
    asm("" : "+v"(sum.data));
#endif
    return sum;
  }

  /// Six rows of two vectors, with the two of b and one of a, fill 15 of x86's 16 vector registers.
  template <class Sum, int Rows, int Vectors>
  static void multiply_rows(const PanelProduct& product, int64_t row) {
    Sum sums[Rows * Vectors];
    const float* a[Rows];
#pragma GCC unroll 12
    for (int i = 0; i < Rows * Vectors; ++i) sums[i] = Sum(0);
#pragma GCC unroll 6
    for (int i = 0; i < Rows; ++i) a[i] = product.a[row + i];

    const float* b = product.b;
    const int64_t ahead = product.next_b - b;
    for (const Segment* segment = product.segments; segment != product.segments_end; ++segment) {
#pragma GCC unroll 2
      for (int64_t k = segment->offset, end = k + segment->length; k != end; ++k, b += kPanel) {
        __builtin_prefetch(b + ahead, 0, 2);
#pragma GCC unroll 12
        for (int i = 0; i < Rows * Vectors; ++i)
          sums[i] = add_product(Vector(a[i / Vectors][k]), load(b + i % Vectors * kLanes), sums[i]);
      }
    }

    const bool accumulate = product.accumulate;
    const int64_t c_stride = product.c_stride;
    float* const c = product.c + row * c_stride;
#pragma GCC unroll 12
    for (int i = 0; i < Rows * Vectors; ++i) {
      float* to = c + i / Vectors * c_stride + i % Vectors * kLanes;
      const Vector sum = xsimd::batch_cast<float>(sums[i]);
      (accumulate ? sum + load(to) : sum).store_unaligned(to);
    }
  }

  template <class Sum, int Rows, int Vectors>
  static void multiply_from(const PanelProduct& product, int64_t row) {
    for (; row + Rows <= product.rows; row += Rows) multiply_rows<Sum, Rows, Vectors>(product, row);
    if constexpr (Rows > 1) multiply_from<Sum, (Rows > 4 ? 4 : Rows / 2), Vectors>(product, row);
  }

  template <class Sum>
  static void multiply(const PanelProduct& product) {
    product.columns > kLanes ? multiply_from<Sum, Simd::kRows, 2>(product, 0)
                             : multiply_from<Sum, Simd::kRows, 1>(product, 0);
  }

  template <int Count>
  static void weigh_together(const RowSet& set, const float* const* weights, int64_t offset, int64_t step,
                             float* result) {
    const RowSet own = set;
    for_each_vector(own.length, [=](const auto& read, const auto& write) {
      Vector sums[Count];
#pragma GCC unroll 4
      for (int i = 0; i < Count; ++i) sums[i] = Vector(0.0F);
      for (int64_t tap = 0; tap < own.count; ++tap) {
        const Vector weight = read(weights[tap]);
        const float* const first = own.rows[tap] + offset;
#pragma GCC unroll 4
        for (int i = 0; i < Count; ++i) sums[i] = xsimd::fma(read(first + i * step), weight, sums[i]);
      }
#pragma GCC unroll 4
      for (int i = 0; i < Count; ++i) write(result + i * own.length, sums[i]);
    });
  }
};

}  // namespace kiln::cpu
