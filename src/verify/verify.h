// Compares a loaded model with a reference: a second engine, saved outputs or a baseline.
#pragma once

#include "verify/options.h"
#include "verify/result.h"
#include "vision/predictor.h"

namespace kiln::verify {

Result verify(const Engine& candidate, const Options& options);
Result verify(const vision::Predictor& candidate, const Options& options);

}  // namespace kiln::verify
