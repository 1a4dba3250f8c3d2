#pragma once

#include "calibration/options.h"
#include "runtime/source.h"

namespace kiln::calibration {

/// Gives the source its ranges, raises the layers that overflow FP16 or break the budget, and records what was
/// done. What an earlier calibration found is replaced. `given` are the options before a plan's were added.
void calibrate(Source& source, const EngineOptions& given, const Options& options);

}  // namespace kiln::calibration
