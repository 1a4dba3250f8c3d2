#pragma once

#include "vision/agreement.h"

namespace kiln::verify {

/// Whatever is unset follows from the precisions.
struct Limits {
  std::optional<float> max_error;
  std::optional<float> min_agreement;
  std::optional<float> max_score_difference;
};

struct Options {
  // For a predictor.
  std::vector<Path> images;  ///< Files, and folders of them.
  std::optional<vision::ValueWindow> window;
  vision::PredictOptions predict;
  std::optional<float> match_iou;

  /// For an engine. Those that are left out are random.
  std::vector<NamedInput> inputs;

  // The reference is saved outputs, or a baseline, or else a second engine.
  std::vector<NamedInput> reference_outputs;
  std::optional<Path> baseline;
  std::optional<Path> reference_model;  ///< Without one, the candidate's own.
  DeviceKind reference_device = DeviceKind::Cpu;
  int reference_device_index = 0;
  Precision reference_precision = Precision::Fp32;

  Limits limits;
  bool skip_layers = false;
  Progress progress;

  void report(std::string_view stage, size_t done, size_t total) const {
    if (progress) progress(stage, static_cast<int>(done), static_cast<int>(total));
  }
};

/// Throws InvalidArgument, naming the option that is out of range.
void check_ranges(const Options& options);
/// The same, and for options that do not go together.
void validate(const Options& options, bool is_predictor);

}  // namespace kiln::verify
