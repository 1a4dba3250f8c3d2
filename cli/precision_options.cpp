#include "precision_options.h"

#include <fmt/format.h>

#include "files.h"
#include "parse.h"
#include "progress_bar.h"

namespace kiln::cli {
namespace {

/// A name may hold an equals sign, and a value does not.
std::pair<std::string, std::string_view> split_assignment(std::string_view option, std::string_view text,
                                                          std::string_view form) {
  const size_t equals = text.rfind('=');
  if (equals == 0 || equals == std::string_view::npos) reject(option, text, form);
  return {std::string(text.substr(0, equals)), text.substr(equals + 1)};
}

TensorRange parse_tensor_range(std::string_view text) {
  constexpr std::string_view kForm = "a tensor's name, and its low and high ends, such as features=-4,6";
  const auto [tensor, value] = split_assignment("--range", text, kForm);
  const std::vector<std::string_view> ends = split(value, ',');
  const std::optional<float> low = parse_number<float>(ends.front());
  const std::optional<float> high = parse_number<float>(ends.back());
  if (ends.size() != 2 || !low || !high) reject("--range", text, kForm);
  return {tensor, *low, *high};
}

CalibrationMethod parse_method(std::string_view text) {
  if (text == "min-max") return CalibrationMethod::MinMax;
  if (text == "percentile") return CalibrationMethod::Percentile;
  if (text == "entropy") return CalibrationMethod::Entropy;
  reject("--calibration", text, "min-max, percentile or entropy");
}

float parse_budget(std::string_view text) {
  const bool is_percent = text.ends_with('%');
  const float share = parse_number<float>(text.substr(0, text.size() - (is_percent ? 1 : 0))).value_or(0) /
                      (is_percent ? 100.0F : 1.0F);
  if (!(share > 0 && share < 1))
    reject("--accuracy-budget", text, "a share between 0 and 1, such as 0.02 or 2%");
  if (share > 0.5F) {
    notice(fmt::format(
        "warning: --accuracy-budget {} is the share that may be lost; to keep that much, give {:.3g}", text,
        1 - share));
  }
  return share;
}

std::filesystem::path parse_path(std::string_view option, const std::optional<std::string>& text) {
  if (text == "") reject(option, "", "a path");
  return to_path(text.value_or(""));
}

Calibration parse_calibration(const PrecisionArguments& arguments) {
  Calibration calibration{.folder = parse_path("--calibrate", arguments.folder),
                          .cache = parse_path("--calibration-cache", arguments.cache)};
  if (arguments.percentile) {
    calibration.method = CalibrationMethod::Percentile;
    calibration.percentile = static_cast<float>(parse_in_range("--percentile", *arguments.percentile, 90, 100));
  }
  if (arguments.method) calibration.method = parse_method(*arguments.method);
  if (arguments.budget) calibration.accuracy_budget = parse_budget(*arguments.budget);
  return calibration;
}

}  // namespace

Precision parse_precision(std::string_view option, std::string_view text) {
  for (const Precision precision : {Precision::Fp32, Precision::Tf32, Precision::Fp16, Precision::Int8}) {
    if (text == name_of(precision)) return precision;
  }
  reject(option, text, "fp32, tf32, fp16 or int8");
}

void add_precisions(const PrecisionArguments& arguments, EngineOptions& options) {
  if (arguments.folder || arguments.cache) options.calibration = parse_calibration(arguments);
  for (const std::string& text : arguments.layers) {
    const auto [layers, value] =
        split_assignment("--layer-precision", text, "a layer's name and a precision, such as '/head/*=fp32'");
    options.layer_precisions.push_back({layers, parse_precision("--layer-precision", value)});
  }
  for (const std::string& text : arguments.ranges) options.ranges.push_back(parse_tensor_range(text));
}

void calibrate_with(const VisionSettings& settings, EngineOptions& options) {
  if (!options.calibration) return;
  options.calibration->window = settings.window;
  options.calibration->preprocessing = std::make_shared<PredictorOptions>(settings.predictor);
}

}  // namespace kiln::cli
