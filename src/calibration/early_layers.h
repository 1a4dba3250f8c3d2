#pragma once

#include "calibration/judge.h"

namespace kiln::calibration {

/// Keeps the first few INT8 layers in floats, if they are little of the work and make most of a large error. In
/// many trained networks, a few of their channels dwarf the rest, and every later layer magnifies the rounding.
/// Gives the loss that remains.
double spare_early_layers(Source& source, const Judge& judge);

}  // namespace kiln::calibration
