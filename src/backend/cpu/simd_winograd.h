// The transforms of winograd.cpp, on many channels at once. See simd_lanes.h.
#pragma once

#include "backend/cpu/simd_lanes.h"

namespace kiln::cpu {

template <class Arch>
class SimdWinograd : SimdLanes<Arch> {
  using Lanes = SimdLanes<Arch>;
  using Lanes::for_each_vector;
  using typename Lanes::Vector;

 public:
  template <int Side>
  static constexpr TileTransforms transforms() {
    return {to_points<Side + 2>, from_points<Side>};
  }

 private:
  static constexpr float kA = TileTransforms::kNearPoint, kB = TileTransforms::kFarPoint;

  static void spread(Vector (&d)[4]) {
    const Vector first = d[0] - d[2], sum = d[1] + d[2];
    d[3] = d[1] - d[3];
    d[2] = d[2] - d[1];
    d[1] = sum;
    d[0] = first;
  }

  static void spread(Vector (&d)[6]) {
    const auto plus = [](Vector base, float factor, Vector x) { return xsimd::fma(Vector(factor), x, base); };
    const Vector even_a = plus(d[4], -kB * kB, d[2]), odd_a = plus(d[3], -kB * kB, d[1]);
    const Vector even_b = plus(d[4], -kA * kA, d[2]), odd_b = plus(d[3], -kA * kA, d[1]);
    d[0] = plus(plus(d[4], -(kA * kA + kB * kB), d[2]), kA * kA * kB * kB, d[0]);
    d[5] = plus(plus(d[5], -(kA * kA + kB * kB), d[3]), kA * kA * kB * kB, d[1]);
    d[1] = plus(even_a, kA, odd_a);
    d[2] = plus(even_a, -kA, odd_a);
    d[3] = plus(even_b, kB, odd_b);
    d[4] = plus(even_b, -kB, odd_b);
  }

  // These leave the results in the first elements.
  static void gather(Vector (&m)[4]) {
    m[0] = m[0] + m[1] + m[2];
    m[1] = m[1] - m[2] - m[3];
  }

  static void gather(Vector (&m)[6]) {
    const Vector even_a = m[1] + m[2], odd_a = m[1] - m[2], even_b = m[3] + m[4], odd_b = m[3] - m[4];
    m[0] = m[0] + even_a + even_b;
    m[1] = xsimd::fma(Vector(kA), odd_a, odd_b * kB);
    m[2] = xsimd::fma(Vector(kA * kA), even_a, even_b * (kB * kB));
    m[3] = xsimd::fma(Vector(kA * kA * kA), odd_a, xsimd::fma(Vector(kB * kB * kB), odd_b, m[5]));
  }

  /// Applies `step` to each column of a square of vectors, and then to the first `Kept` rows.
  template <int Points, int Kept, void (*Step)(Vector (&)[Points]), class Read, class Write>
  static void both_ways(const Read& read, const Write& write) {
    Vector square[Kept][Points];
    for (int column = 0; column < Points; ++column) {
      Vector line[Points];
#pragma GCC unroll 6
      for (int row = 0; row < Points; ++row) line[row] = read(row * Points + column);
      Step(line);
#pragma GCC unroll 6
      for (int row = 0; row < Kept; ++row) square[row][column] = line[row];
    }
    for (int row = 0; row < Kept; ++row) {
      Vector line[Points];
#pragma GCC unroll 6
      for (int column = 0; column < Points; ++column) line[column] = square[row][column];
      Step(line);
#pragma GCC unroll 6
      for (int column = 0; column < Kept; ++column) write(row, column, line[column]);
    }
  }

  template <int Points>
  [[gnu::flatten]] static void to_points(const float* const* pixels, int64_t channels, float* points,
                                         int64_t point_stride) {
    for_each_vector(channels, [=](const auto& read, const auto& write) {
      both_ways<Points, Points, spread>([&](int place) { return read(pixels[place]); },
                                        [&](int row, int column, Vector value) {
                                          write(points + (row * Points + column) * point_stride, value);
                                        });
    });
  }

  template <int Side>
  [[gnu::flatten]] static void from_points(const float* points, int64_t point_stride, int64_t channels,
                                           float* pixels, int64_t row_stride) {
    for_each_vector(channels, [=](const auto& read, const auto& write) {
      both_ways<Side + 2, Side, gather>([&](int place) { return read(points + place * point_stride); },
                                        [&](int row, int column, Vector value) {
                                          write(pixels + row * row_stride + column * channels, value);
                                        });
    });
  }
};

}  // namespace kiln::cpu
