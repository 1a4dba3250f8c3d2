// The source of every Simd table. See simd_lanes.h.
#pragma once

#include "backend/cpu/simd_depthwise.h"
#include "backend/cpu/simd_formula.h"
#include "backend/cpu/simd_products.h"
#include "backend/cpu/simd_winograd.h"

namespace kiln::cpu {

template <class Arch>
class SimdLoops : SimdLanes<Arch> {
  using Lanes = SimdLanes<Arch>;
  using Lanes::kLanes, Lanes::load, Lanes::load_part, Lanes::store_part, Lanes::fill_row, Lanes::max,
      Lanes::min, Lanes::relu;
  using typename Lanes::Vector;

 public:
  using Products = SimdProducts<Arch>;

  static constexpr Simd table(const char* name, Simd::Multiply multiply_quads = nullptr) {
    using Winograd = SimdWinograd<Arch>;
    return {.name = name,
            .lanes = kLanes,
            .panel = Products::kPanel,
            .columns = Products::kMostVectors * kLanes,
            .multiply = Products::template multiply<typename Products::OfFloats>,
            .multiply_twins = Products::template multiply<typename Products::OfTwins>,
            .multiply_pairs = Products::template multiply<typename Products::OfPairs>,
            .multiply_quads = multiply_quads,
            .small_tiles = Winograd::template on_floats<2>(),
            .large_tiles = Winograd::template on_floats<4>(),
            .small_level_tiles = Winograd::template on_levels<2>(),
            .large_level_tiles = Winograd::template on_levels<4>(),
            .evaluate = SimdFormula<Arch>::evaluate,
            .widen = widen,
            .weigh = SimdDepthwise<Arch>::template weigh<1>,
            .weigh_threes = SimdDepthwise<Arch>::template weigh<3>,
            .blend = blend,
            .greatest = greatest,
            .highest = highest,
            .exponentials = exponentials,
            .add_moments = add_moments,
            .keep_extremes = keep_extremes,
            .float_loops = float_loop};
  }

#ifdef __AVX2__
  static constexpr Simd vnni_table(const char* name) {
    return table(name, Products::template multiply<typename Products::OfQuads>);
  }
#endif

 private:
  static void widen(const void* __restrict bytes, int64_t count, bool is_signed, int16_t* __restrict result) {
    const int16_t sign = is_signed ? 128 : 0;
    for (int64_t i = 0; i < count; ++i)
      result[i] = static_cast<int16_t>((static_cast<const uint8_t*>(bytes)[i] ^ sign) - sign);
  }

  static void blend(const RowSet& set, const float* factors, float* result) {
    fill_row(result, set.length, [=](const auto& read) {
      Vector sum(0.0F);
      for (int64_t i = 0; i < set.count; ++i) sum = xsimd::fma(read(set.rows[i]), Vector(factors[i]), sum);
      return sum;
    });
  }

  static void greatest(const RowSet& set, const Slide& slide, float* result) {
    constexpr int kTogether = 4;
    int64_t done = 0;
    for (; done + kTogether <= slide.count; done += kTogether)
      greatest_together<kTogether>(set, done, slide.step, result);
    for (; done < slide.count; ++done) greatest_together<1>(set, done, slide.step, result);
  }

  template <int Count>
  static void greatest_together(const RowSet set, int64_t first, int64_t step, float* result) {
    Lanes::for_each_vector(set.length, [=](const auto& read, const auto& write) {
      Vector best[Count];
      for (Vector& value : best) value = Vector(-INFINITY);
      for (int64_t row = 0; row < set.count; ++row) {
        for (int i = 0; i < Count; ++i) best[i] = max(best[i], read(set.rows[row] + (first + i) * step));
      }
      for (int i = 0; i < Count; ++i) write(result + (first + i) * set.length, best[i]);
    });
  }

  static float highest(const float* x, int64_t count) {
    Vector best(-INFINITY);
    for (; count >= kLanes; x += kLanes, count -= kLanes) best = max(best, load(x));
    if (count > 0) best = max(best, load_part(x, count, -INFINITY));
    return xsimd::any(best != best) ? NAN : xsimd::reduce_max(best);
  }

  static float exponentials(const float* x, int64_t count, float shift, float* result) {
    Vector sum(0.0F);
    for (; count >= kLanes; x += kLanes, result += kLanes, count -= kLanes) {
      const Vector power = exp(load(x) - shift);
      power.store_unaligned(result);
      sum += power;
    }
    if (count > 0) {
      const Vector power = exp(load_part(x, count, -INFINITY) - shift);
      store_part(power, result, count);
      sum += power;
    }
    return xsimd::reduce_add(sum);
  }

  static void add_moments(const float* x, int64_t count, double* __restrict sums, double* __restrict squares) {
    const auto add = [&](int64_t i) {
      const double value = x[i];
      sums[i] += value;
      squares[i] += value * value;
    };
    int64_t first = 0;
    for (; first + kLanes <= count; first += kLanes) {
      for (int64_t lane = 0; lane < kLanes; ++lane) add(first + lane);
    }
    for (; first < count; ++first) add(first);
  }

  static void keep_extremes(const float* x, int64_t count, bool greatest, float* best) {
    fill_row(best, count,
             [=](const auto& read) { return greatest ? max(read(best), read(x)) : min(read(best), read(x)); });
  }

  // Vector forms of the functions in scalar.h on which networks spend their time.
  static Vector add(Vector a, Vector b) { return a + b; }
  static Vector sub(Vector a, Vector b) { return a - b; }
  static Vector div(Vector a, Vector b) { return a / b; }
  static Vector mul(Vector a, Vector b) { return a * b; }
  static Vector neg(Vector x) { return x * -1.0F; }
  static Vector abs(Vector x) { return xsimd::abs(x); }
  static Vector sqrt(Vector x) { return xsimd::sqrt(x); }
  /// Within 2 units in the last place, but zero below -87.7 and infinity above 88.4. Its steps wait for each
  /// other, so several vectors take turns.
  template <int Count>
  static void exp(Vector (&x)[Count]) {
    constexpr float kRounder = 0x1.8p23F + 127;
    Vector biased[Count], series[Count];
    const auto each = [](const auto& step) {
#pragma GCC unroll 4
      for (int i = 0; i < Count; ++i) step(i);
    };
    each([&](int i) { x[i] = Lanes::at_least(-88.0F, Lanes::at_most(89.0F, x[i])); });
    // The low bits of this are the exponent of the nearest power of two.
    each([&](int i) { biased[i] = xsimd::fma(x[i], Vector(1.44269504F), Vector(kRounder)); });
    each([&](int i) {
      const Vector whole = biased[i] - kRounder;
      x[i] = xsimd::fma(whole, Vector(2.12194440e-4F), xsimd::fma(whole, Vector(-0.693359375F), x[i]));
      series[i] = Vector(0.00138637388F);
    });
#pragma GCC unroll 6
    for (const float term : {0.00836754389F, 0.0416672399F, 0.166665335F, 0.5F, 1.0F, 1.0F}) {
      each([&](int i) {
        series[i] = xsimd::fma(series[i], x[i], Vector(term));
#ifdef __SSE2__
        // Otherwise the compiler finishes one vector before it starts the next.
        asm volatile("" : "+v"(series[i].data));
#endif
      });
    }
    each([&](int i) {
      x[i] = series[i] * xsimd::bitwise_cast<float>(xsimd::bitwise_cast<int32_t>(biased[i]) << 23);
    });
  }
  static Vector exp(Vector x) {
    Vector one[] = {x};
    exp(one);
    return one[0];
  }
  // The whole range of floats: past kFar, kShift is taken off x, which is exact, and its exponential put back.
  static constexpr float kFar = 64, kShift = 32, kExpOfShift = 7.89629602e13F;
  static Vector by_distance(Vector x, float above, float near, float below) {
    return xsimd::select(x > kFar, Vector(above), xsimd::select(x < -kFar, Vector(below), Vector(near)));
  }
  static Vector shifted(Vector x) { return x - by_distance(x, kShift, 0, -kShift); }
  static Vector unshifted(Vector x, Vector power) {
    return power * by_distance(x, kExpOfShift, 1, 1 / kExpOfShift);
  }

  static Vector erf(Vector x) { return xsimd::select(x != x, x, xsimd::erf(x)); }
  static Vector tanh(Vector x) { return xsimd::tanh(x); }
  static Vector round(Vector x) { return xsimd::nearbyint(x); }

  static Vector gelu_tanh_exponent(Vector x) { return -1.59576912F * (x + 0.044715F * x * x * x); }
  static Vector gelu_exponent(Vector x) { return -0.5F * x * x; }
  // These are given x and the exponential of a function of it.
  static Vector sigmoid(Vector, Vector power) { return 1.0F / (1.0F + power); }
  static Vector gated(Vector x, Vector power) { return x / (1.0F + power); }
  /// The normal distribution's tail is Abramowitz and Stegun's 7.1.26, which is within FP32's rounding of 1.
  static Vector gelu(Vector x, Vector power) {
    const Vector t = 1.0F / xsimd::fma(xsimd::abs(x), Vector(0.3275911F * 0.70710678F), Vector(1.0F));
    Vector series(1.061405429F / 2);
#pragma GCC unroll 4
    for (const float term : {-1.453152027F, 1.421413741F, -0.284496736F, 0.254829592F})
      series = xsimd::fma(series, t, Vector(term / 2));
    const Vector tail = series * t * power;
    return x * xsimd::select(x < Vector(0.0F), tail, 1.0F - tail);
  }

  template <Vector (*Exponent)(Vector), Vector (*Function)(Vector, Vector)>
  [[gnu::flatten]] static void with_exp(const void* const* args, void* result, int64_t count) {
    constexpr int kTogether = 4;
    const auto* x = static_cast<const float*>(args[0]);
    auto* y = static_cast<float*>(result);
    for (; count >= kTogether * kLanes; count -= kTogether * kLanes) {
      Vector powers[kTogether];
      for (int i = 0; i < kTogether; ++i) powers[i] = Exponent(load(x + i * kLanes));
      exp(powers);
      for (int i = 0; i < kTogether; ++i, x += kLanes, y += kLanes)
        Function(load(x), powers[i]).store_unaligned(y);
    }
    fill_row(y, count, [=](const auto& read) { return Function(read(x), exp(Exponent(read(x)))); });
  }

  template <Vector (*Function)(Vector)>
  [[gnu::flatten]] static void unary(const void* const* args, void* result, int64_t count) {
    const auto* x = static_cast<const float*>(args[0]);
    fill_row(static_cast<float*>(result), count, [=](const auto& read) { return Function(read(x)); });
  }

  template <Vector (*Function)(Vector, Vector)>
  [[gnu::flatten]] static void binary(const void* const* args, void* result, int64_t count) {
    const auto* a = static_cast<const float*>(args[0]);
    const auto* b = static_cast<const float*>(args[1]);
    fill_row(static_cast<float*>(result), count, [=](const auto& read) { return Function(read(a), read(b)); });
  }

  static Interpreter::Loop float_loop(Fn fn) {
    switch (fn) {
      case Fn::Add: return binary<add>;
      case Fn::Sub: return binary<sub>;
      case Fn::Div: return binary<div>;
      case Fn::Mul: return binary<mul>;
      case Fn::Max: return binary<max>;
      case Fn::Min: return binary<min>;
      case Fn::Relu: return unary<relu>;
      case Fn::Neg: return unary<neg>;
      case Fn::Abs: return unary<abs>;
      case Fn::Sqrt: return unary<sqrt>;
      case Fn::Erf: return unary<erf>;
      case Fn::Tanh: return unary<tanh>;
      case Fn::Round: return unary<round>;
      case Fn::Exp: return with_exp<shifted, unshifted>;
      case Fn::Sigmoid: return with_exp<neg, sigmoid>;
      case Fn::Silu: return with_exp<neg, gated>;
      case Fn::Gelu: return with_exp<gelu_exponent, gelu>;
      case Fn::GeluTanh: return with_exp<gelu_tanh_exponent, gated>;
      default: return nullptr;
    }
  }
};

}  // namespace kiln::cpu
