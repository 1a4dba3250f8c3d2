#pragma once

#include "core/tensor.h"

namespace kiln {

/// Seeded. Floats lie in [-1, 1] and are never zero; integers lie in [0, 4].
Tensor random_tensor(DType dtype, const Extents& shape, unsigned seed);

/// The L2 norm of the difference over that of `expected`. Equal infinities and NaNs count as no
/// difference, and any other that is not finite as an infinite one.
double relative_error(const Tensor& actual, const Tensor& expected);

}  // namespace kiln
