// The inner kernels of products. See simd_lanes.h.
#pragma once

#include "backend/cpu/simd_lanes.h"

namespace kiln::cpu {

template <class Arch>
class SimdProducts : SimdLanes<Arch> {
  using Lanes = SimdLanes<Arch>;
  using Lanes::kLanes, Lanes::kRows, Lanes::load;
  using typename Lanes::Integers, typename Lanes::Vector;

 public:
  static constexpr int64_t kPanel = 2 * kLanes;

  // What the words hold.
  struct OfFloats {
    using Sum = Vector;
    static Sum add_product(Vector a, Vector b, Sum sum) { return xsimd::fma(a, b, sum); }
  };

  struct OfPairs {
    using Sum = Integers;
    static Sum add_product(Vector a, Vector b, Sum sum) {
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
  };

#ifdef __AVX2__
  /// VNNI's one instruction is spelt out, so that the rest of its table need not be compiled a second time.
  struct OfQuads {
    using Sum = Integers;
    static Sum add_product(Vector a, Vector b, Sum sum) {
      auto total = sum.data;
#ifdef __AVX512F__
      asm("vpdpbusd %2, %1, %0" : "+v"(total) : "v"(a.data), "v"(b.data));
#else
      asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(total) : "x"(a.data), "x"(b.data));
#endif
      return total;
    }
  };
#endif

  /// A strip of rows stays in the first-level cache while it meets each panel.
  template <class Words>
  static void multiply(const PanelProduct& product) {
    const int64_t length = product.a.segment_length;
    const int64_t segment = product.first_column == 0 ? 0 : product.first_column / length;
    const Start start{product.a.starts + segment * product.a.rows + product.first_row,
                      product.first_column - segment * length, (kPanel * sizeof(float) << 16) / product.a.rows};
    for (int64_t row = 0; row < product.rows;) {
      // A very short last strip would wait for its own sums.
      const int64_t left = product.rows - row;
      const int64_t rows = left <= kRows ? left : left < kRows + 4 ? (left + 1) / 2 : kRows;
      multiply_strip<Words, kRows>(product, start, row, rows);
      row += rows;
    }
  }

 private:
  struct Start {
    const float* const* segment;
    int64_t column;
    uint64_t fetched;  ///< What one row fetches ahead for each of its columns, in 65536ths of a byte.
  };

  template <class Words, int Rows>
  static void multiply_strip(const PanelProduct& product, const Start& start, int64_t row, int64_t rows) {
    if constexpr (Rows > 1) {
      if (rows < Rows) return multiply_strip<Words, Rows - 1>(product, start, row, rows);
    }
    const int64_t whole = (product.columns + kLanes - 1) / kPanel;
    multiply_panels<Words, Rows, 2>(product, start, row, 0, whole);
    if (whole * kPanel < product.columns)
      multiply_panels<Words, Rows, 1>(product, start, row, whole, whole + 1);
  }

  template <class Words, int Rows, int Vectors>
  [[gnu::noinline, gnu::flatten]] static void multiply_panels(const PanelProduct& product, const Start& start,
                                                              int64_t row, int64_t panel, int64_t end) {
    constexpr uint64_t kCacheLine = 64;
    const uint64_t wanted = 2 * Rows * start.fetched >> 16,
                   pace = wanted < kCacheLine ? wanted + 1 : kCacheLine;
    const uint64_t share =
        product.ahead * sizeof(float) + ((product.first_row + row) * product.depth * start.fetched >> 16);
    for (; panel < end; ++panel) {
      typename Words::Sum sums[Rows * Vectors];
#pragma GCC unroll 16
      for (auto& sum : sums) sum = typename Words::Sum(0);
      const float* b = product.b + panel * product.panel_stride;
      uintptr_t upcoming = reinterpret_cast<uintptr_t>(b) + share;

      const float* const* segment = start.segment + row;
      for (int64_t k = start.column, left = product.depth; left > 0; k = 0, segment += product.a.rows) {
        const float* a[Rows];
#pragma GCC unroll 8
        for (int i = 0; i < Rows; ++i) a[i] = segment[i];
        const auto step = [&] {
#pragma GCC unroll 16
          for (int i = 0; i < Rows * Vectors; ++i)
            sums[i] = Words::add_product(Vector(a[i / Vectors][k]), load(b + i % Vectors * kLanes), sums[i]);
          ++k;
          b += kPanel;
        };
        const int64_t last = k + left < product.a.segment_length ? k + left : product.a.segment_length;
        left -= last - k;
        if ((last - k) % 2 != 0) step();
        for (; k != last; upcoming += pace) {
          __builtin_prefetch(reinterpret_cast<const void*>(upcoming), 0, 2);
          step();
          step();
        }
      }
      store_sums<Rows, Vectors>(product, row, panel * kPanel, sums);
    }
  }

  template <int Rows, int Vectors, class Sum>
  static void store_sums(const PanelProduct& product, int64_t row, int64_t column,
                         Sum (&sums)[Rows * Vectors]) {
    if (product.addend) {
      const int64_t stride = product.addend_stride;
      const float* const addend = product.addend + row * stride + column;
#pragma GCC unroll 16
      for (int i = 0; i < Rows * Vectors; ++i) {
        sums[i] += xsimd::bitwise_cast<typename Sum::value_type>(
            load(addend + i / Vectors * stride + i % Vectors * kLanes));
      }
    }
    const bool keeps_integers = product.keeps_integers;
    const int64_t stride = product.c_stride;
    float* const c = product.c + row * stride + column;
#pragma GCC unroll 16
    for (int i = 0; i < Rows * Vectors; ++i) {
      const Vector sum =
          keeps_integers ? xsimd::bitwise_cast<float>(sums[i]) : xsimd::batch_cast<float>(sums[i]);
      sum.store_unaligned(c + i / Vectors * stride + i % Vectors * kLanes);
    }
  }
};

}  // namespace kiln::cpu
