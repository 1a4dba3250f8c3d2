// The options for calibration, and for the precision of single layers.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "vision_options.h"

namespace kiln::cli {

struct PrecisionArguments {
  std::optional<std::string> folder;
  std::optional<std::string> method;
  std::optional<std::string> percentile;
  std::optional<std::string> cache;
  std::optional<std::string> budget;
  std::vector<std::string> layers;
  std::vector<std::string> ranges;
};

Precision parse_precision(std::string_view option, std::string_view text);

/// Sets the calibration, the layer precisions and the ranges.
void add_precisions(const PrecisionArguments& arguments, EngineOptions& options);

/// Has the calibration, if there is one, prepare its images with these settings.
void calibrate_with(const VisionSettings& settings, EngineOptions& options);

}  // namespace kiln::cli
