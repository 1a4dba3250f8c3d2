#include "plan_report.h"

#include <fmt/ranges.h>

#include <nlohmann/json.hpp>

namespace kiln::cli {
namespace {

std::vector<Row> tensor_rows(const Json& tensors) {
  std::vector<Row> rows;
  for (const Json& tensor : tensors) {
    const Json& shape = tensor.at("shape");
    const Json& tuned = tensor.at("opt_shape");
    rows.push_back({tensor.at("name"), tensor.at("type"), format_shape(shape),
                    tuned == shape ? "" : "tuned for " + format_shape(tuned)});
  }
  return rows;
}

std::string format_bound(Json shape) {
  for (Json& size : shape) {
    if (size == -1) size = "any";
  }
  return format_shape(shape);
}

std::vector<Row> profile_rows(const Json& profile) {
  std::vector<Row> rows;
  for (const Json& input : profile) {
    rows.push_back({input.at("name"), "min " + format_bound(input.at("min")),
                    "opt " + format_shape(input.at("opt")), "max " + format_bound(input.at("max"))});
  }
  return rows;
}

std::string format_option(const Json& value) {
  if (value.is_string()) return value;
  if (value.is_number()) return fmt::format("{:g}", value.get<double>());
  if (value.is_object()) return format_shape({value.at("width"), value.at("height")});
  std::vector<std::string> parts;
  for (const Json& part : value) parts.push_back(format_option(part));
  return abbreviate(fmt::format("{}", fmt::join(parts, ", ")));
}

std::string format_loss(const Json& accuracy) {
  const auto percent = [&](const char* key) {
    return fmt::format("{:.3g}%", 100 * accuracy.at(key).get<double>());
  };
  const std::string measure = accuracy.at("measure");
  if (accuracy.at("budget").is_null())
    return fmt::format("{} ({}), with no budget; check it with 'kiln verify'", percent("loss"), measure);
  return fmt::format("{}, within the budget of {} ({})", percent("loss"), percent("budget"), measure);
}

std::vector<Row> calibration_rows(const Json& calibration) {
  std::vector<Row> rows;
  const std::string method = calibration.at("method");
  if (!method.empty()) rows.push_back({"Ranges", method});
  if (calibration.at("samples") != 0) rows.push_back({"Samples", calibration.at("samples").dump()});
  if (calibration.contains("accuracy")) {
    rows.push_back({"Loss", format_loss(calibration.at("accuracy"))});
  } else if (!method.empty()) {
    rows.push_back({"Loss", "not measured; check it with 'kiln verify'"});
  }
  if (calibration.at("stale_scales") == true)
    rows.push_back({"Warning", "the scales are stale: the weights were refitted after they were found"});
  return rows;
}

}  // namespace

std::string served_without_nvrtc(const Json& targets) {
  if (targets.empty()) return "the CPU, and no GPU";
  return fmt::format("the CPU, and GPUs of {}", fmt::join(targets.get<std::vector<std::string>>(), ", "));
}

void print_plan_sections(const Json& report) {
  if (report.contains("predictor")) {
    std::vector<Row> rows;
    for (const auto& [key, value] : report.at("predictor").items()) rows.push_back({key, format_option(value)});
    print_section("Predictor", rows);
    return;
  }
  print_section("Inputs", tensor_rows(report.at("inputs")));
  print_section("Outputs", tensor_rows(report.at("outputs")));
  const Json& profiles = report.at("profiles");
  for (size_t i = 0; i < profiles.size(); ++i)
    print_section(fmt::format("Profile {}", i), profile_rows(profiles[i]));
}

void print_precision_sections(const Json& report) {
  std::vector<Row> overrides;
  for (const Json& entry : report.at("layer_precisions"))
    overrides.push_back({entry.at("layers"), entry.at("precision")});
  print_section("Layer precisions", overrides);
  const Json& calibration = report.at("calibration");
  if (calibration.is_null()) return;
  print_section("Calibration", calibration_rows(calibration));
  std::vector<Row> raised;
  for (const Json& layer : calibration.at("raised_layers"))
    raised.push_back({layer.at("name"), layer.at("precision"), layer.at("cause"), layer.at("reason")});
  print_section(fmt::format("Raised layers ({})", raised.size()), raised);
}

std::string abbreviate(const std::string& text) {
  const std::string start = fmt::format("{:.96}", text.substr(0, text.find_first_of("\r\n")));
  return start.size() < text.size() ? start + "..." : start;
}

}  // namespace kiln::cli
