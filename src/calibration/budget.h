#pragma once

#include "calibration/samples.h"

namespace kiln::calibration {

/// Raises as few layers as a greedy search can find, so that the loss on the samples is within the budget.
/// Throws InvalidArgument, with the least loss that it reached, if no choice is enough.
void meet_budget(Source& source, const Samples& samples, float budget);

}  // namespace kiln::calibration
