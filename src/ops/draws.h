// Random numbers with no state: the device hashes one key with each element's place.
#pragma once

#include "graph/node.h"

namespace kiln {

/// Element `place` of the SplitMix64 sequence that starts from `key`.
constexpr uint64_t split_mix(uint64_t key, uint64_t place) {
  uint64_t x = key + place * 0x9E3779B97F4A7C15;
  x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9;
  x = (x ^ x >> 27) * 0x94D049BB133111EB;
  return x ^ x >> 31;
}

namespace ops {

/// That sequence for an I64 key, made uniform in (0, 1): as F64 if `dtype` is, and otherwise as F32.
Value uniform_draws(const Value& key, const Shape& shape, DType dtype);

}  // namespace ops
}  // namespace kiln
