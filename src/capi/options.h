#pragma once

#include "kiln/kiln.h"
#include "vision/options.h"

namespace kiln::capi {

/// Null gives the defaults, as do the fields that an older, shorter struct lacks.
/// `predictor` says how that predictor, if it is one, takes calibration images.
EngineOptions options_from_c(const kiln_engine_options* options,
                             const vision::PredictorOptions* predictor = nullptr);

Progress progress_from_c(kiln_progress_fn callback, void* user);

}  // namespace kiln::capi
