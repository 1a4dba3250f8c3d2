// The options shared by the commands that load a model.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "kiln/kiln.hpp"
#include "kiln/vision.hpp"
#include "precision_options.h"
#include "progress_bar.h"

namespace kiln::cli {

struct ModelArguments {
  std::string path;
  std::string device = "auto";
  std::string precision;
  int threads = 0;
  std::optional<int> optimization_level;
  std::vector<std::string> shapes;
  std::string cache_dir;
  bool allow_external_links = false;
  bool verbose = false;
  bool deterministic = false;
  PrecisionArguments precisions;
  VisionArguments preprocessing;  ///< For calibration images, in a command that has no other use for images.
};

Device parse_device(std::string_view option, std::string_view text);

ModelKind kind_of(const ModelArguments& arguments);

/// What the user did not set stays unset, so that a plan supplies it. The library's log now goes to standard
/// error, and on a terminal the load draws its progress on `bar`.
EngineOptions engine_options(const ModelArguments& arguments, ProgressBar& bar);

/// Throws now, and not after a long build, if the plan has no place to go or would replace its ONNX model.
void check_plan_path(const std::string& path, const ModelArguments& model);

/// The same for a report or a timing cache, which must not be one of `models`. Those need not exist yet.
void check_report_path(const std::string& path, const std::vector<std::string>& models);

/// Says on standard error what `auto` chose, and whether the precision differs from the one asked for.
/// Commands call it once their work has succeeded, so that a failure prints only its own message.
void report_choices(const ModelArguments& arguments, const Engine& engine);
void report_choices(const ModelArguments& arguments, const Predictor& predictor);

/// The device as --device spells it: "cpu" or "cuda:N".
std::string device_id(Device device);

}  // namespace kiln::cli
