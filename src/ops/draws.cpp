#include "ops/draws.h"

#include <cmath>

#include "ops/ops.h"

namespace kiln::ops {
namespace {

Value word(uint64_t bits) { return dim_values({static_cast<int64_t>(bits)}, {}); }

/// With zeros coming in. The low bits go first, so that the signed division is exact.
Value shifted_right(const Value& x, int places) {
  const Value quotient = call(Fn::And, {x, word(UINT64_MAX << places)}) / word(uint64_t{1} << places);
  return call(Fn::And, {quotient, word(UINT64_MAX >> places)});
}

Value hashed(const Value& key, const Value& place) {
  const auto folded = [](const Value& x, int places) { return call(Fn::Xor, {x, shifted_right(x, places)}); };
  const Value start = key + place * word(0x9E3779B97F4A7C15);
  return folded(folded(folded(start, 30) * word(0xBF58476D1CE4E5B9), 27) * word(0x94D049BB133111EB), 31);
}

}  // namespace

Value uniform_draws(const Value& key, const Shape& shape, DType dtype) {
  const DType real = dtype == DType::F64 ? DType::F64 : DType::F32;
  // One bit fewer than the type holds, so that adding a half is exact.
  const int bits = real == DType::F64 ? 52 : 23;
  const Value whole = shifted_right(hashed(key, iota(element_count(shape))), 64 - bits);
  return reshape((cast(whole, real) + scalar(0.5, real)) * scalar(std::ldexp(1, -bits), real), shape);
}

}  // namespace kiln::ops
