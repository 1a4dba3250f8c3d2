#pragma once

#include "backend/cpu/rows.h"
#include "ops/sliding.h"

namespace kiln::cpu {

/// An image [N, spatial..., C] as the words that a product reads, and the windows that slide over it.
struct WindowInput {
  FloatView x;
  host::Sliding sliding;
  bool is_padded = false;  ///< Every window lies inside `x`, whose channels are contiguous.
};

/// Copies the image, with its padding, unless it can be read as it is or the padding would dwarf it.
WindowInput padded_input(const TensorView& x, const host::Sliding& sliding, Words words);

}  // namespace kiln::cpu
