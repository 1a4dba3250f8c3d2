// A model's configuration, in the JSON form that Triton gives a backend.
#pragma once

#include <cstdint>
#include <kiln/engine.hpp>
#include <nlohmann/json_fwd.hpp>

#include "ports.h"

namespace kiln::triton {

using Json = nlohmann::json;

/// Refuses the settings that the backend would otherwise ignore.
void check_features(const Json& config);

/// Fills in what the configuration leaves out: inputs, outputs, the batch size and dynamic batching.
void complete_config(Json& config, const Engine& engine, int64_t default_max_batch_size);

/// Refuses a configuration that disagrees with the model.
Interface check_config(const Json& config, const Engine& engine);

}  // namespace kiln::triton
