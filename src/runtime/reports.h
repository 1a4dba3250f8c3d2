// The JSON behind `kiln inspect` and `kiln doctor`.
#pragma once

#include "runtime/engine.h"

namespace kiln {

std::string inspect_json(const Engine& engine);
std::string doctor_json();

}  // namespace kiln
