#pragma once

#include <bit>
#include <cstdint>

namespace kiln::cuda {

/// The host's half of Reciprocal in common.cuh: for any n below 2^31, n / size is n * multiplier >> (31 +
/// shift).
struct Reciprocal {
  uint32_t multiplier = 0;
  uint32_t shift = 0;

  /// A size outside [1, 2^31) divides everything to zero.
  static constexpr Reciprocal of(int64_t size) {
    if (size < 1 || size > INT32_MAX) return {};
    const auto shift = static_cast<uint32_t>(std::bit_width(static_cast<uint32_t>(size - 1)));
    return {static_cast<uint32_t>((int64_t{1} << (31 + shift)) / size + 1), shift};
  }
};

}  // namespace kiln::cuda
