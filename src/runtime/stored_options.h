// The options that a plan keeps, as JSON.
#pragma once

#include "runtime/options.h"

namespace kiln {

std::string stored_options(const EngineOptions& options);

/// `given`, with whatever it leaves unset taken from `stored`, and its overrides after those.
/// Throws InvalidModel if that is malformed.
EngineOptions with_stored_options(EngineOptions given, std::string_view stored);

/// Whether the JSON has more levels than any options do. It need not be well formed.
bool nests_too_deeply(std::string_view json);

}  // namespace kiln
