// The `parameters` of a model's configuration.
#pragma once

#include <kiln/engine_options.hpp>
#include <map>
#include <string>

namespace kiln::triton {

/// The options for every device's engine. It refuses an unknown name or a malformed value.
EngineOptions parse_parameters(const std::map<std::string, std::string>& parameters);

}  // namespace kiln::triton
