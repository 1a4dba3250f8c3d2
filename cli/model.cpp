#include "model.h"

#include <fmt/format.h>

#include <cstdio>
#include <string_view>

#include "files.h"
#include "interruption.h"
#include "parse.h"
#include "shapes.h"
#include "terminal.h"

namespace kiln::cli {
namespace {

Precision precision_of(const ModelArguments& arguments) {
  return arguments.precision.empty() ? Precision::Default : parse_precision("--precision", arguments.precision);
}

void show_log(bool verbose) {
  const auto show = [](LogLevel level, std::string_view message) {
    notice(fmt::format("{}{}", level == LogLevel::Warning ? "warning: " : "", message));
  };
  set_logger(show, verbose ? LogLevel::Debug : LogLevel::Warning);
}

template <class Model>
void report(const ModelArguments& arguments, const Model& model) {
  if (parse_device("--device", arguments.device).kind == DeviceKind::Auto) {
    fmt::print(stderr, "kiln: chose {} ({}): {}\n", device_id(model.device()), model.device_name(),
               model.device_reason());
  }
  const Precision asked = precision_of(arguments);
  if (asked != Precision::Default && asked != model.precision()) {
    fmt::print(stderr, "kiln: used {}, because {} has no {} kernels\n", name_of(model.precision()),
               device_id(model.device()), name_of(asked));
  }
}

}  // namespace

Device parse_device(std::string_view option, std::string_view text) {
  if (text == "auto") return {DeviceKind::Auto};
  if (text == "cpu") return {DeviceKind::Cpu};
  if (text == "cuda") return {DeviceKind::Cuda};
  if (constexpr std::string_view prefix = "cuda:"; text.starts_with(prefix)) {
    if (const auto index = parse_count<int>(text.substr(prefix.size()))) return {DeviceKind::Cuda, *index};
  }
  reject(option, text, "auto, cpu, cuda or cuda:N");
}

ModelKind kind_of(const ModelArguments& arguments) { return model_kind(to_path(arguments.path)); }

EngineOptions engine_options(const ModelArguments& arguments, ProgressBar& bar) {
  show_log(arguments.verbose);
  const auto progress = [&bar, draws = stderr_is_terminal()](std::string_view stage, int done, int total) {
    throw_if_interrupted();
    if (draws) bar.draw(stage, done, total);
  };
  EngineOptions options{.device = parse_device("--device", arguments.device),
                        .precision = precision_of(arguments),
                        .threads = arguments.threads,
                        .optimization_level = arguments.optimization_level,
                        .allow_external_links = arguments.allow_external_links,
                        .shapes = parse_shapes("--shape", arguments.shapes),
                        .cache_dir = to_path(arguments.cache_dir),
                        .progress = progress,
                        .deterministic = arguments.deterministic};
  add_precisions(arguments.precisions, options);
  calibrate_with(parse_vision_options(arguments.preprocessing), options);
  return options;
}

void check_plan_path(const std::string& path, const ModelArguments& model) {
  check_output_path(path);
  std::error_code ignored;
  if (std::filesystem::equivalent(to_path(path), to_path(model.path), ignored) &&
      kind_of(model) == ModelKind::Onnx) {
    throw Error(ErrorCode::InvalidArgument,
                fmt::format("the plan would replace the model '{}'; name another file", model.path));
  }
}

void check_report_path(const std::string& path, const std::vector<std::string>& models) {
  check_output_path(path);
  for (const std::string& model : models) {
    if (model.empty() || !is_same_file(to_path(path), to_path(model))) continue;
    throw Error(
        ErrorCode::InvalidArgument,
        fmt::format("writing '{}' would replace the model or plan '{}'; name another file", path, model));
  }
}

void report_choices(const ModelArguments& arguments, const Engine& engine) { report(arguments, engine); }

void report_choices(const ModelArguments& arguments, const Predictor& predictor) {
  report(arguments, predictor);
}

std::string device_id(Device device) {
  return device.kind == DeviceKind::Cuda ? fmt::format("cuda:{}", device.index) : "cpu";
}

}  // namespace kiln::cli
