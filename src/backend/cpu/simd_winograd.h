// The transforms of winograd.cpp, on many channels at once. See simd_lanes.h.
#pragma once

#include "backend/cpu/simd_lanes.h"

namespace kiln::cpu {

template <class Arch>
class SimdWinograd : SimdLanes<Arch> {
  using Lanes = SimdLanes<Arch>;
  using Lanes::for_each_vector;
  using typename Lanes::Integers, typename Lanes::Shorts, typename Lanes::Vector;

 public:
  template <int Side>
  static constexpr TileTransforms on_floats() {
    return {to_points<Vector, Side + 2>, from_points<Vector, Side>};
  }
  template <int Side>
  static constexpr TileTransforms on_levels() {
    return {to_points<Shorts, Side + 2>, from_points<Integers, Side>};
  }

 private:
  static constexpr float kA = TileTransforms::kNearPoint, kB = TileTransforms::kFarPoint;

  template <class V>
  static void spread(V (&d)[4]) {
    const V first = d[0] - d[2], sum = d[1] + d[2];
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

  /// At 0, 1, -1, 2, -2 and infinity. Both ways, a level grows at most a hundredfold, which int16 holds.
  static void spread(Shorts (&d)[6]) {
    const Shorts even_a = d[4] - (d[2] << 2), odd_a = d[3] - (d[1] << 2);
    const Shorts even_b = d[4] - d[2], odd_b = d[3] - d[1];
    d[0] = ((d[0] - d[2]) << 2) + even_b;
    d[5] = d[5] - d[3] - (odd_b << 2);
    d[1] = even_a + odd_a;
    d[2] = even_a - odd_a;
    d[3] = even_b + odd_b + odd_b;
    d[4] = even_b - odd_b - odd_b;
  }

  // These leave the results in the first elements.
  template <class V>
  static void gather(V (&m)[4]) {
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

  static void gather(Integers (&m)[6]) {
    const Integers even_a = m[1] + m[2], odd_a = m[1] - m[2], even_b = m[3] + m[4], odd_b = m[3] - m[4];
    m[0] = m[0] + even_a + even_b;
    m[1] = odd_a + (odd_b << 1);
    m[2] = even_a + (even_b << 2);
    m[3] = odd_a + (odd_b << 3) + (m[5] << 1);
  }

  template <int Side>
  static Vector as_pixel(Vector sum) {
    return sum;
  }

  /// Whole weights make the sum 4 or 576 times too large, modulo 2^32. There, 9 has an inverse.
  template <int Side>
  static Vector as_pixel(Integers sum) {
    constexpr int32_t kNinth = 0x38e38e39;
    return xsimd::batch_cast<float>(Side == 2 ? sum >> 2 : (sum * kNinth) >> 6);
  }

  /// Applies `step` to each column of a square of vectors, and then to the first `Kept` rows.
  template <class V, int Points, int Kept, class Step, class Read, class Write>
  static void both_ways(const Step& step, const Read& read, const Write& write) {
    V square[Kept][Points];
    for (int column = 0; column < Points; ++column) {
      V line[Points];
#pragma GCC unroll 6
      for (int row = 0; row < Points; ++row)
        line[row] = xsimd::bitwise_cast<typename V::value_type>(read(row * Points + column));
      step(line);
#pragma GCC unroll 6
      for (int row = 0; row < Kept; ++row) square[row][column] = line[row];
    }
    for (int row = 0; row < Kept; ++row) {
      V line[Points];
#pragma GCC unroll 6
      for (int column = 0; column < Points; ++column) line[column] = square[row][column];
      step(line);
#pragma GCC unroll 6
      for (int column = 0; column < Kept; ++column) write(row, column, line[column]);
    }
  }

  template <class V, int Points>
  [[gnu::flatten]] static void to_points(const float* const* pixels, int64_t channels, float* points,
                                         int64_t point_stride) {
    for_each_vector(channels, [=](const auto& read, const auto& write) {
      both_ways<V, Points, Points>(
          [](auto& line) { spread(line); }, [&](int place) { return read(pixels[place]); },
          [&](int row, int column, V value) {
            write(points + (row * Points + column) * point_stride, xsimd::bitwise_cast<float>(value));
          });
    });
  }

  template <class V, int Side>
  [[gnu::flatten]] static void from_points(const float* points, int64_t point_stride, int64_t channels,
                                           float* pixels, int64_t row_stride) {
    for_each_vector(channels, [=](const auto& read, const auto& write) {
      both_ways<V, Side + 2, Side>(
          [](auto& line) { gather(line); }, [&](int place) { return read(points + place * point_stride); },
          [&](int row, int column, V value) {
            write(pixels + row * row_stride + column * channels, as_pixel<Side>(value));
          });
    });
  }
};

}  // namespace kiln::cpu
