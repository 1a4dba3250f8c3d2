#pragma once

#include "backend/cpu/words.h"
#include "ops/sliding.h"

namespace kiln::cpu {

/// An image [N, spatial..., C] as the words that a product reads, and the windows that slide over it.
struct WindowInput {
  FloatView x;
  host::Sliding sliding;
};

/// Pixels of very few channels are copied side by side, with their padding, so that each row of a window can
/// be read as one long pixel. The window is then one column wide.
WindowInput window_input(const TensorView& x, const host::Sliding& sliding, int64_t groups, Words words,
                         const Simd& simd);

}  // namespace kiln::cpu
