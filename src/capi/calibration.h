#pragma once

#include "capi/translate.h"
#include "kiln/runtime.h"
#include "vision/options.h"

namespace kiln::capi {

/// Sets the overrides, and the function that calibrates. That borrows the caller's tensors and pixels.
/// `predictor` is null for a plain engine.
void add_precisions(const kiln_engine_options& given, const vision::PredictorOptions* predictor,
                    EngineOptions& options);

/// Owns the array that a kiln_calibration_info points to. The engine's options must outlive it.
class CalibrationView {
 public:
  explicit CalibrationView(const EngineOptions& options);
  void write(kiln_calibration_info* info) const;

 private:
  const EngineOptions& options_;
  std::vector<kiln_raised_layer> raised_;
};

}  // namespace kiln::capi
