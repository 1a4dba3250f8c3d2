#pragma once

#include "runtime/probes.h"
#include "verify/result.h"

namespace kiln::verify {

/// Names the first layer that overflows FP16, that gives NaN or infinity, and that diverges. An overflow is
/// also a measure, where the candidate was to run in FP16. The result has its other measures, and a layer for
/// each probe.
void add_findings(const Source& candidate, std::span<const Probe> probes, Result& result);

}  // namespace kiln::verify
