#pragma once

#include "vision/options.h"

namespace kiln::calibration {

/// Numbered as kiln_calibration_method.
enum class Method { MinMax, Percentile, Entropy };

/// The samples and the images are borrowed.
struct Options {
  std::optional<Path> folder;
  std::vector<std::vector<NamedInput>> samples;
  std::vector<vision::ImageView> images;
  std::optional<vision::ValueWindow> window;  ///< For a folder's images.
  vision::PredictorOptions vision;            ///< How images become the model's input.
  bool is_for_predictor = false;
  std::optional<Path> cache;
  Method method = Method::MinMax;
  std::optional<float> percentile;
  std::optional<float> budget;

  bool has_data() const { return folder || !samples.empty() || !images.empty(); }
  float percent_kept() const { return percentile.value_or(99.99F); }
};

}  // namespace kiln::calibration
