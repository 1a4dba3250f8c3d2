#pragma once

#include "kiln/vision.h"
#include "vision/predictor.h"

namespace kiln::capi {

const vision::Predictor& predictor_of(const kiln_predictor* handle);

}  // namespace kiln::capi
