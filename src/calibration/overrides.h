#pragma once

#include "runtime/source.h"

namespace kiln::calibration {

/// Throws InvalidArgument for one of the given layer precisions or ranges that could have no effect on the
/// source.
void check_overrides(const Source& source, const EngineOptions& given);

}  // namespace kiln::calibration
