// The builds that calibration makes for itself.
#pragma once

#include "runtime/source.h"

namespace kiln::calibration {

/// The source's model in that precision, for any shape, untuned, and with nothing that serves only a plan.
Source trial_of(const Source& source, Precision precision);

/// The nodes that run when the model is optimised in that precision, which is not Int8. Each follows its
/// inputs.
Values nodes_at(const Source& source, Precision precision);

/// Tells the caller, who may throw to cancel.
void report_progress(const Source& source, std::string_view stage, size_t done, size_t total);

}  // namespace kiln::calibration
