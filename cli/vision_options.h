// The options that say how to feed a vision model and read its results.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "kiln/vision.hpp"

namespace kiln::cli {

/// The text of each option that was given, by its name.
using VisionArguments = std::map<std::string, std::string>;

struct VisionSettings {
  PredictorOptions predictor;
  PredictOptions predict;
  std::optional<std::pair<float, float>> window;
  int64_t min_area = 1;
};

struct OptionValue;

struct VisionOption {
  std::string group;
  std::string name;
  std::string value;  ///< What the help shows after the name. A flag has none.
  std::string help;
  void (*apply)(const OptionValue& value, VisionSettings& settings);
};

const std::vector<VisionOption>& vision_options();

/// Whether a predictor's plan keeps the option. The others may change from one image to the next.
bool is_kept_in_plan(const VisionOption& option);

/// Whether it says how an image becomes the model's input.
bool is_preprocessing(const VisionOption& option);

/// Throws InvalidArgument, naming the option, for a value that cannot be right.
VisionSettings parse_vision_options(const VisionArguments& arguments);

}  // namespace kiln::cli
