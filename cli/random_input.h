#pragma once

#include <cstdint>

#include "kiln/kiln.hpp"

namespace kiln::cli {

/// A tensor of the input's tuned shape, the same on every platform for the same seed. Floats are in (0, 1],
/// 8-bit integers in [1, 127], and other integers and booleans 0 or 1, so that they can be indices or masks.
Tensor random_input(const TensorInfo& input, uint32_t seed);

}  // namespace kiln::cli
