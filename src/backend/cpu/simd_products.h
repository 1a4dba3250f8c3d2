// The inner kernels of products. See simd_lanes.h.
#pragma once

#include <type_traits>
#include <utility>

#include "backend/cpu/simd_finish.h"

namespace kiln::cpu {

template <class Arch>
class SimdProducts : SimdLanes<Arch> {
  using Lanes = SimdLanes<Arch>;
  using Lanes::kLanes, Lanes::kRows, Lanes::load;
  using typename Lanes::Integers, typename Lanes::Vector;

 public:
  static constexpr int64_t kPanel = 2 * kLanes;
  /// In a row of sums. AVX-512 has the registers for two panels at once.
  static constexpr int kMostVectors = kLanes == 16 ? 4 : 2;

  // What the words hold. Without the assembly, the compiler reorders the additions and moves the sums from one
  // register to another, until it runs out.
  struct OneWord {
    static constexpr int kTogether = 1;
    static Vector broadcast(const float* a) { return Vector(*a); }
  };

  struct OfFloats : OneWord {
    using Sum = Vector;
    static Sum add_product(Vector a, Vector b, Sum sum) {
#ifdef __FMA__
      auto total = sum.data;
      asm("vfmadd231ps %2, %1, %0" : "+v"(total) : "v"(a.data), "v"(b.data));
      return total;
#else
      return xsimd::fma(a, b, sum);
#endif
    }
  };

  struct OfTwins : OfFloats {
    static constexpr int kTogether = 2;
    static Vector broadcast(const float* a) {
      int64_t both = 0;
      __builtin_memcpy(&both, a, sizeof both);
      return xsimd::bitwise_cast<float>(xsimd::batch<int64_t, Arch>(both));
    }
  };

  struct OfPairs : OneWord {
    using Sum = Integers;
    static Sum add_product(Vector a, Vector b, Sum sum) {
#ifdef __AVX2__
      auto total = sum.data, product = total;
      asm("vpmaddwd %3, %2, %1; vpaddd %1, %0, %0" : "+v"(total), "=&v"(product) : "v"(a.data), "v"(b.data));
      return total;
#else
      const Integers left = xsimd::bitwise_cast<int32_t>(a), right = xsimd::bitwise_cast<int32_t>(b);
#ifdef __SSE2__
      sum += Integers(_mm_madd_epi16(left, right));
      asm("" : "+v"(sum.data));
      return sum;
#else
      return sum + (left >> 16) * (right >> 16) + ((left << 16) >> 16) * ((right << 16) >> 16);
#endif
#endif
    }
  };

#ifdef __AVX2__
  /// VNNI's one instruction is spelt out, so that the rest of its table need not be compiled a second time.
  struct OfQuads : OneWord {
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
    // With only one panel, there is room for more rows.
    const int64_t most = product.columns * Words::kTogether <= kPanel ? kMostRows : kRows;
    for (int64_t row = 0; row < product.rows;) {
      // A very short last strip would wait for its own sums.
      const int64_t left = product.rows - row;
      const int64_t rows = left <= most ? left : left < most + 4 ? (left + 1) / 2 : most;
      multiply_strip<Words, kMostRows>(product, start, row, rows);
      row += rows;
    }
  }

 private:
  static constexpr int kMostRows = kLanes == 16 ? 8 : kRows;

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
    multiply_from<Words, Rows, (Rows > kRows ? 2 : kMostVectors)>(product, start, row, 0);
  }

  /// Takes `Vectors` at a time from `column` on, and then what is left.
  template <class Words, int Rows, int Vectors>
  static void multiply_from(const PanelProduct& product, const Start& start, int64_t row, int64_t column) {
    for (; column + (Vectors - 1) * kLanes < product.columns * Words::kTogether; column += Vectors * kLanes)
      multiply_block<Words, Rows, Vectors>(product, start, row, column);
    if constexpr (Vectors > 1) multiply_from<Words, Rows, Vectors - 1>(product, start, row, column);
  }

  /// With the loop over columns in here too, the compiler would keep row pointers on the stack.
  template <class Words, int Rows, int Vectors>
  [[gnu::noinline, gnu::flatten]] static void multiply_block(const PanelProduct& product, const Start& start,
                                                             int64_t row, int64_t column) {
    constexpr uint64_t kCacheLine = 64;
    // A block of two panels has time to fetch after every step, and others after every other step.
    constexpr bool kIsWide = Vectors > 2;
    const uint64_t wanted = (kIsWide ? 1 : 2) * Rows * start.fetched >> 16,
                   pace = wanted < kCacheLine ? wanted + 1 : kCacheLine;
    const int64_t panel_stride = product.panel_stride;
    const float* b = product.b + static_cast<uint64_t>(column) / kPanel * panel_stride;
    uintptr_t upcoming = reinterpret_cast<uintptr_t>(b) + product.ahead * sizeof(float) +
                         ((product.first_row + row) * (product.depth / Words::kTogether) * start.fetched >> 16);
    const auto fetch = [&] {
      // Otherwise the compiler spends more registers on these addresses.
      asm("" : "+r"(upcoming), "+r"(b));
      __builtin_prefetch(reinterpret_cast<const float*>(upcoming), 0, 2);
      if (kIsWide) __builtin_prefetch(reinterpret_cast<const float*>(upcoming) + panel_stride, 0, 2);
      upcoming += pace;
    };

    typename Words::Sum sums[Rows * Vectors];
#pragma GCC unroll 24
    for (auto& sum : sums) sum = typename Words::Sum(0);
    const float* const* segment = start.segment + row;
    for (int64_t k = start.column, left = product.depth; left > 0; k = 0, segment += product.a.rows) {
      const float* a[Rows];
#pragma GCC unroll 8
      for (int i = 0; i < Rows; ++i) a[i] = segment[i];
      const auto step = [&](int64_t at) {
#pragma GCC unroll 24
        for (int i = 0; i < Rows * Vectors; ++i) {
          const Vector right = load(b + i % Vectors / 2 * panel_stride + i % Vectors % 2 * kLanes);
          sums[i] = Words::add_product(Words::broadcast(a[i / Vectors] + at), right, sums[i]);
        }
        b += kPanel;
      };
      const int64_t last = k + left < product.a.segment_length ? k + left : product.a.segment_length;
      left -= last - k;
      if (!kIsWide && ((last - k) & Words::kTogether) != 0) {
        step(k);
        k += Words::kTogether;
      }
      for (; k != last; k += (kIsWide ? 1 : 2) * Words::kTogether) {
        fetch();
        step(k);
        if (!kIsWide) step(k + Words::kTogether);
      }
    }
    if constexpr (Words::kTogether == 1) {
      store_sums<Rows, Vectors>(product, row, column, sums);
    } else {
      store_twins<Rows, Vectors>(product, row, sums);
    }
  }

  template <int... Lane>
  static Vector sums_of_neighbours(Vector low, Vector high, std::integer_sequence<int, Lane...>) {
    return Vector(__builtin_shufflevector(low.data, high.data, 2 * Lane...)) +
           Vector(__builtin_shufflevector(low.data, high.data, 2 * Lane + 1 ...));
  }

  template <int Rows, int Vectors>
  static void store_twins(const PanelProduct& product, int64_t row, Vector (&twins)[Rows * Vectors]) {
    constexpr int kHalf = (Vectors + 1) / 2;
    Vector sums[Rows * kHalf];
#pragma GCC unroll 24
    for (int i = 0; i < Rows * kHalf; ++i) {
      const Vector* low = twins + i / kHalf * Vectors + i % kHalf * 2;
      sums[i] = sums_of_neighbours(low[0], low[i % kHalf * 2 + 1 < Vectors ? 1 : 0],
                                   std::make_integer_sequence<int, kLanes>());
    }
    store_sums<Rows, kHalf>(product, row, 0, sums);
  }

  template <int Rows, int Vectors, class Sum>
  static void store_sums(const PanelProduct& product, int64_t row, int64_t column,
                         Sum (&sums)[Rows * Vectors]) {
    if (product.addend) {
      const int64_t stride = product.addend_stride;
      const float* const addend = product.addend + row * stride + column;
#pragma GCC unroll 24
      for (int i = 0; i < Rows * Vectors; ++i) {
        sums[i] += xsimd::bitwise_cast<typename Sum::value_type>(
            load(addend + i / Vectors * stride + i % Vectors * kLanes));
      }
    }
    if constexpr (std::is_same_v<Sum, Vector>) {
      if (product.finish)
        return SimdFinish<Arch>::template store<Rows, Vectors>(*product.finish, row, column, product.columns,
                                                               sums);
    }
    const bool keeps_integers = product.keeps_integers;
    const int64_t stride = product.c_stride;
    float* const c = product.c + row * stride + column;
#pragma GCC unroll 24
    for (int i = 0; i < Rows * Vectors; ++i) {
      const Vector sum =
          keeps_integers ? xsimd::bitwise_cast<float>(sums[i]) : xsimd::batch_cast<float>(sums[i]);
      sum.store_unaligned(c + i / Vectors * stride + i % Vectors * kLanes);
    }
  }
};

}  // namespace kiln::cpu
