// Runs the steps of a VectorFormula on a block of vectors that stays in registers. See simd_lanes.h.
#pragma once

#include "backend/cpu/simd_lanes.h"

namespace kiln::cpu {

template <class Arch>
class SimdFormula : SimdLanes<Arch> {
  using Lanes = SimdLanes<Arch>;
  using Lanes::kLanes, Lanes::kRows, Lanes::load, Lanes::load_part, Lanes::store_part;
  using typename Lanes::Integers, typename Lanes::Vector;

 public:
  static void evaluate(const FormulaStep* steps, const FormulaStep* end, int64_t rows, int64_t columns) {
    constexpr int kLong = 8;
    const int64_t vectors = columns / kLanes, in_long = vectors - vectors % kLong;
    for (int64_t row = 0; in_long > 0 && row < rows; ++row) {
      for (int64_t vector = 0; vector < in_long; vector += kLong) run<1, kLong>(steps, end, row, vector);
    }
    if (in_long * kLanes == columns) return;
    int64_t row = 0;
    for (; row + kRows <= rows; row += kRows) run_rest<kRows>(steps, end, row, in_long, columns);
    for (; row < rows; ++row) run_rest<1>(steps, end, row, in_long, columns);
  }

 private:
  template <int Rows>
  static void run_rest(const FormulaStep* steps, const FormulaStep* end, int64_t row, int64_t vector,
                       int64_t columns) {
    for (; (vector + 2) * kLanes <= columns; vector += 2) run<Rows, 2>(steps, end, row, vector);
    if ((vector + 1) * kLanes <= columns) run<Rows, 1>(steps, end, row, vector++);
    if (vector * kLanes < columns) run<Rows, 1, true>(steps, end, row, vector, columns - vector * kLanes);
  }

  template <class Byte>
  static Vector load_levels(const std::byte* from, int64_t lanes) {
    constexpr bool kIsSigned = Byte(-1) < 0;
#if defined(__AVX512F__)
    const __m128i bytes = _mm_maskz_loadu_epi8(static_cast<__mmask16>((1 << lanes) - 1), from);
    const Integers levels = kIsSigned ? _mm512_cvtepi8_epi32(bytes) : _mm512_cvtepu8_epi32(bytes);
#else
#ifdef __AVX2__
    if (lanes == kLanes) {
      const __m128i bytes = _mm_loadu_si64(from);
      return _mm256_cvtepi32_ps(kIsSigned ? _mm256_cvtepi8_epi32(bytes) : _mm256_cvtepu8_epi32(bytes));
    }
#endif
    int32_t wide[kLanes] = {};
    for (int64_t i = 0; i < lanes; ++i)
      wide[i] = kIsSigned ? static_cast<int8_t>(from[i]) : static_cast<uint8_t>(from[i]);
    const Integers levels = Integers::load_unaligned(wide);
#endif
    return xsimd::batch_cast<float>(levels);
  }

  static void store_levels(Vector x, float lowest, std::byte* to, int64_t lanes) {
    const Vector number = xsimd::select(x == x, x, Vector(0.0F));
    const Integers levels =
        xsimd::nearbyint_as_int(xsimd::min(xsimd::max(number, Vector(lowest)), Vector(lowest + 255)));
#if defined(__AVX512F__)
    const auto inside = static_cast<__mmask16>((1 << lanes) - 1);
    _mm_mask_storeu_epi8(to, inside, _mm512_maskz_cvtepi32_epi8(inside, levels));
#else
#ifdef __AVX2__
    if (lanes == kLanes) {
      const __m256i halves = _mm256_shuffle_epi8(levels, _mm256_set1_epi32(0x0c080400));
      return _mm_storeu_si64(
          to, _mm_unpacklo_epi32(_mm256_castsi256_si128(halves), _mm256_extracti128_si256(halves, 1)));
    }
#endif
    int32_t wide[kLanes];
    levels.store_unaligned(wide);
    for (int64_t i = 0; i < lanes; ++i) to[i] = static_cast<std::byte>(wide[i]);
#endif
  }

  /// A block of `Rows` by `Vectors`. If it is `Partial`, only the first `part` lanes are there.
  template <int Rows, int Vectors, bool Partial = false>
  [[gnu::noinline, gnu::flatten]] static void run(const FormulaStep* step, const FormulaStep* end, int64_t row,
                                                  int64_t vector, int64_t part = 0) {
    constexpr int kCount = Rows * Vectors;
    static_assert(kCount <= Simd::kFormulaVectors);
    const int64_t lanes = Partial ? part : kLanes;
    const auto read = [&](const std::byte* at) {
      const auto* floats = reinterpret_cast<const float*>(at);
      return Partial ? load_part(floats, lanes) : load(floats);
    };
    const auto write = [&](Vector value, std::byte* at) {
      auto* floats = reinterpret_cast<float*>(at);
      Partial ? store_part(value, floats, lanes) : value.store_unaligned(floats);
    };

    Vector values[kCount];
#pragma GCC unroll 16
    for (Vector& value : values) value = Vector(0.0F);
    for (; step != end; ++step) {
      const FormulaPlace place = step->place;
      std::byte* const corner =
          place.data + (place.is_scratch ? 0 : row * place.row_stride + vector * place.vector_stride);
      const auto each = [&](const auto& body) {
#pragma GCC unroll 16
        for (int i = 0; i < kCount; ++i)
          body(values[i], corner + i / Vectors * place.row_stride + i % Vectors * place.vector_stride);
      };
      using At = std::byte*;
      switch (step->kind) {
        case FormulaStep::Load: each([&](Vector& x, At at) { x = read(at); }); break;
        case FormulaStep::Broadcast:
          each([](Vector& x, At at) { x = Vector(*reinterpret_cast<float*>(at)); });
          break;
        case FormulaStep::LoadQ8: each([&](Vector& x, At at) { x = load_levels<int8_t>(at, lanes); }); break;
        case FormulaStep::LoadUQ8: each([&](Vector& x, At at) { x = load_levels<uint8_t>(at, lanes); }); break;
        case FormulaStep::Add: each([&](Vector& x, At at) { x += read(at); }); break;
        case FormulaStep::Sub: each([&](Vector& x, At at) { x -= read(at); }); break;
        case FormulaStep::Mul: each([&](Vector& x, At at) { x *= read(at); }); break;
        case FormulaStep::Div: each([&](Vector& x, At at) { x /= read(at); }); break;
        case FormulaStep::Max: each([&](Vector& x, At at) { x = Lanes::max(x, read(at)); }); break;
        case FormulaStep::Min: each([&](Vector& x, At at) { x = Lanes::min(x, read(at)); }); break;
        case FormulaStep::Relu: each([](Vector& x, At) { x = Lanes::relu(x); }); break;
        case FormulaStep::Call: call(step->function, values); break;
        case FormulaStep::Store: each(write); break;
        case FormulaStep::StoreQ8:
        case FormulaStep::StoreUQ8: {
          const float lowest = step->kind == FormulaStep::StoreQ8 ? -128 : 0;
          each([&](Vector x, At at) { store_levels(x, lowest, at, lanes); });
        }
      }
    }
  }

  template <int Count>
  static void call(Interpreter::Loop function, Vector (&values)[Count]) {
    alignas(sizeof(Vector)) float floats[Count * kLanes];
#pragma GCC unroll 16
    for (int i = 0; i < Count; ++i) values[i].store_unaligned(floats + i * kLanes);
    const void* const args[] = {floats};
    function(args, floats, Count * kLanes);
#pragma GCC unroll 16
    for (int i = 0; i < Count; ++i) values[i] = load(floats + i * kLanes);
  }
};

}  // namespace kiln::cpu
