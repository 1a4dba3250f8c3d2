// The options of a verification that a baseline keeps.
#pragma once

#include "verify/json.h"
#include "verify/options.h"

namespace kiln::verify {

Json stored_settings(const Options& options);

/// `given`, with the stored thresholds and tiling, and with the stored limits where it has none.
Options with_stored_settings(Options given, const nlohmann::json& stored);

}  // namespace kiln::verify
