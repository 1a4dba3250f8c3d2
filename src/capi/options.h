#pragma once

#include "kiln/kiln.h"
#include "runtime/options.h"

namespace kiln::capi {

/// Null gives the defaults, as do the fields that an older, shorter struct lacks.
EngineOptions options_from_c(const kiln_engine_options* options);

}  // namespace kiln::capi
