#pragma once

#include "kiln/vision.h"
#include "vision/options.h"

namespace kiln::capi {

inline std::optional<float> if_set(kiln_optional_float given) {
  return given.is_set ? std::optional(given.value) : std::nullopt;
}

/// Null gives the defaults, as do the fields that an older, shorter struct lacks.
vision::PredictorOptions options_from_c(const kiln_predictor_options* options);
/// The same without the engine's.
vision::PredictorOptions vision_options_from_c(const kiln_predictor_options* options);
vision::PredictOptions options_from_c(const kiln_predict_options* options);

}  // namespace kiln::capi
