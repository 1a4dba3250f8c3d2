// Which measures decide, and their limits.
#pragma once

#include "verify/options.h"
#include "verify/result.h"

namespace kiln::verify {

/// The usual limit on an output's relative error, for the less exact of the two sides.
double usual_error(const Result& result);

/// Fills Result::measures from the outputs and the samples.
void add_measures(const Limits& limits, Result& result);

}  // namespace kiln::verify
