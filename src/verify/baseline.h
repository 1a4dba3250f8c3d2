// A folder of inputs and results, to check after an upgrade. docs/verify.md gives the format. Every later
// release must read what this one writes.
#pragma once

#include "verify/options.h"
#include "verify/result.h"
#include "vision/predictor.h"

namespace kiln::verify {

void record_baseline(const Engine& engine, const Options& options, const Path& folder);
void record_baseline(const vision::Predictor& predictor, const Options& options, const Path& folder);

// Each of these needs Options::baseline.
Result check_baseline(const Engine& candidate, const Options& options);
Result check_baseline(const vision::Predictor& candidate, const Options& options);
/// Loads the model first. The baseline supplies the options that neither `given` nor a plan sets.
Result check_baseline(const Path& model, const vision::PredictorOptions& given, const Options& options);

}  // namespace kiln::verify
