// Applies a Finish to sums that are still in registers. See simd_lanes.h.
#pragma once

#include "backend/cpu/simd_lanes.h"

namespace kiln::cpu {

template <class Arch>
class SimdFinish : SimdLanes<Arch> {
  using Lanes = SimdLanes<Arch>;
  using Lanes::kLanes, Lanes::load, Lanes::load_part, Lanes::store_part;
  using typename Lanes::Vector;

 public:
  /// Stores a block of sums. Its rows hold `Vectors`, but stop short if the output has no more `columns`.
  template <int Rows, int Vectors>
  static void store(const Finish& finish, int64_t row, int64_t column, int64_t columns,
                    Vector (&sums)[Rows * Vectors]) {
    const int64_t last_lanes = columns - column - (Vectors - 1) * kLanes;
    if (last_lanes >= kLanes) return store_block<Rows, Vectors, false>(finish, row, column, kLanes, sums);
#ifdef __AVX512F__
    store_block<Rows, Vectors, true>(finish, row, column, last_lanes, sums);
#else
    Vector spilled[Rows * Vectors];
#pragma GCC unroll 24
    for (int i = 0; i < Rows * Vectors; ++i) spilled[i] = sums[i];
    for (int i = 0; i < Rows; ++i)
      store_short_row<Vectors>(finish, row + i, column, last_lanes, spilled + i * Vectors);
#endif
  }

 private:
  /// Without mask registers, this inlined would crowd a sum out of the registers for the whole of a kernel.
  template <int Vectors>
  [[gnu::noinline, gnu::flatten]] static void store_short_row(const Finish& finish, int64_t row, int64_t column,
                                                              int64_t last_lanes, const Vector* spilled) {
    Vector sums[Vectors];
    for (int i = 0; i < Vectors; ++i) sums[i] = spilled[i];
    store_block<1, Vectors, true>(finish, row, column, last_lanes, sums);
  }

  template <int Rows, int Vectors, bool Partial>
  static void store_block(const Finish& finish, int64_t row, int64_t column, int64_t last_lanes,
                          Vector (&sums)[Rows * Vectors]) {
    const auto each = [&](auto* data, int64_t stride, const auto& body) {
      data += row * stride + column;
#pragma GCC unroll 24
      for (int i = 0; i < Rows * Vectors; ++i)
        body(sums[i], data + i / Vectors * stride + i % Vectors * kLanes, Partial && (i + 1) % Vectors == 0);
    };
    const auto add = [=](Vector& sum, const float* at, bool is_part) {
      sum += is_part ? load_part(at, last_lanes) : load(at);
    };
    if (finish.bias) each(finish.bias, 0, add);
    if (finish.residual) each(finish.residual, finish.residual_stride, add);
    if (const float lowest = finish.lowest; lowest != -INFINITY) {
#pragma GCC unroll 24
      for (Vector& sum : sums) sum = Lanes::at_least(lowest, sum);
    }
    if (const float highest = finish.highest; highest != INFINITY) {
#pragma GCC unroll 24
      for (Vector& sum : sums) sum = Lanes::at_most(highest, sum);
    }
    each(finish.output, finish.stride, [=](Vector sum, float* at, bool is_part) {
      is_part ? store_part(sum, at, last_lanes) : sum.store_unaligned(at);
    });
  }
};

}  // namespace kiln::cpu
