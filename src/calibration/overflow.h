#pragma once

#include "runtime/source.h"

namespace kiln::calibration {

/// Raises to FP32 each layer whose result, input or weights a GPU would hold in FP16, and which come within a
/// factor of two of its largest value. `extremes` are those of the model's inputs and its layers' results.
void mend_overflow(Source& source, const TensorRanges& extremes);

}  // namespace kiln::calibration
