// The inner kernels of depthwise convolution. See simd_lanes.h.
#pragma once

#include "backend/cpu/simd_finish.h"

namespace kiln::cpu {

template <class Arch>
class SimdDepthwise : SimdLanes<Arch> {
  using Lanes = SimdLanes<Arch>;
  using Lanes::for_each_vector;
  using typename Lanes::Vector;

 public:
  /// The rows come in groups of `Taps`, each a step from the last.
  template <int Taps>
  static void weigh(const RowSet& set, const float* const* weights, const Slide& slide, const Finish& result) {
    weigh_in<Taps, 8>(set, weights, slide, result);
  }

 private:
  /// Makes `Count` results at a time. The last of those may overlap the ones before.
  template <int Taps, int Count>
  static void weigh_in(const RowSet& set, const float* const* weights, const Slide& slide,
                       const Finish& result) {
    if constexpr (Count > 1) {
      if (slide.count < Count) return weigh_in<Taps, (Count > 3 ? 3 : 1)>(set, weights, slide, result);
    }
    for (int64_t done = 0; done < slide.count; done += Count) {
      const int64_t first = done + Count <= slide.count ? done : slide.count - Count;
      weigh_together<Taps, Count>(set, weights, first, slide.step, result);
    }
  }

  template <int Taps, int Count>
  [[gnu::flatten]] static void weigh_together(const RowSet set, const float* const* weights, int64_t row,
                                              int64_t step, const Finish& result) {
    int64_t column = 0;
    for_each_vector(set.length, [&](const auto& read, const auto&) {
      Vector sums[Count];
#pragma GCC unroll 8
      for (Vector& sum : sums) sum = Vector(0.0F);
      for (int64_t first = 0; first < set.count; first += Taps) {
        Vector factors[Taps];
#pragma GCC unroll 3
        for (int tap = 0; tap < Taps; ++tap) factors[tap] = read(weights[first + tap]);
        const float* const pixels = set.rows[first] + row * step;
#pragma GCC unroll 10
        for (int i = 0; i < Count + Taps - 1; ++i) {
          const Vector pixel = read(pixels + i * step);
#pragma GCC unroll 3
          for (int tap = 0; tap < Taps; ++tap) {
            if (i >= tap && i - tap < Count) sums[i - tap] = xsimd::fma(pixel, factors[tap], sums[i - tap]);
          }
        }
      }
      SimdFinish<Arch>::template store<Count, 1>(result, row, column, set.length, sums);
      column += Lanes::kLanes;
    });
  }
};

}  // namespace kiln::cpu
