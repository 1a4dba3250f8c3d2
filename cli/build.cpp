#include <fmt/ranges.h>

#include <chrono>
#include <nlohmann/json.hpp>

#include "commands.h"
#include "files.h"
#include "interruption.h"
#include "parse.h"
#include "plan_report.h"
#include "shapes.h"

namespace kiln::cli {
namespace {

size_t parse_bytes(std::string_view option, std::string_view text) {
  const size_t unit = std::min(text.find_first_not_of("0123456789."), text.size());
  const std::optional<double> number = parse_number<double>(text.substr(0, unit));
  double scale = 1;
  for (const std::string_view name : {"B", "KiB", "MiB", "GiB"}) {
    const bool matches = text.substr(unit) == name || text.substr(unit) == name.substr(0, 1);
    if (matches && number && *number * scale >= 1 && *number * scale < 0x1p62)
      return static_cast<size_t>(*number * scale);
    scale *= 1024;
  }
  reject(option, text, "a size with its unit, such as 512M or 2G");
}

EngineOptions build_options(const BuildArguments& arguments, ProgressBar& bar) {
  EngineOptions options = engine_options(arguments.model, bar);
  options.profiles = parse_profiles(arguments.min_shapes, arguments.opt_shapes, arguments.max_shapes);
  if (arguments.workspace) options.workspace_limit = parse_bytes("--workspace", *arguments.workspace);
  options.timing_cache = to_path(arguments.timing_cache);
  options.warmup_runs = arguments.warmup;
  for (const std::string& list : arguments.targets) {
    for (const std::string_view target : split(list, ',')) options.targets.emplace_back(target);
  }
  return options;
}

template <class Model>
Json save(const Model& model, const BuildArguments& arguments, ProgressBar& bar) {
  bar.erase();
  throw_if_interrupted();
  if (!arguments.qdq_output.empty()) model.export_qdq(to_path(arguments.qdq_output));
  if (!arguments.output.empty()) model.save(to_path(arguments.output));
  // The plan keeps the precision that was asked for, whatever this device makes of it.
  report_choices({.device = arguments.model.device}, model);
  return Json::parse(model.inspect());
}

bool has_shapes(const EngineOptions& options) { return !options.shapes.empty() || !options.profiles.empty(); }

/// Says why not, if it is not.
bool is_decodable(const std::filesystem::path& path, PredictorOptions options) {
  options.engine = {.device = {DeviceKind::Cpu},
                    .precision = Precision::Fp32,
                    .threads = options.engine.threads,
                    .allow_external_links = options.engine.allow_external_links};
  try {
    Predictor::load(path, options);
    return true;
  } catch (const Error& error) {
    if (error.code() != ErrorCode::InvalidArgument) throw;
    notice(fmt::format("building a plain engine, and not a predictor: {}", error.what()));
    return false;
  }
}

/// Preprocessing options may be meant for the calibration images alone.
bool builds_predictor(const BuildArguments& arguments, const PredictorOptions& options) {
  if (arguments.predictor || kind_of(arguments.model) == ModelKind::PredictorPlan) return true;
  if (arguments.vision.empty()) return false;
  const bool describes_results = std::ranges::any_of(vision_options(), [&](const VisionOption& option) {
    return !is_preprocessing(option) && arguments.vision.contains(option.name);
  });
  if (describes_results || !arguments.model.precisions.folder) return true;
  return !has_shapes(options.engine) && is_decodable(to_path(arguments.model.path), options);
}

void check_build_paths(const BuildArguments& arguments) {
  const std::string &model = arguments.model.path, &plan = arguments.output, &qdq = arguments.qdq_output;
  if (plan.empty() && qdq.empty())
    throw Error(ErrorCode::InvalidArgument, "name a file to write, with --output or --export-qdq");
  if (!plan.empty()) check_plan_path(plan, arguments.model);
  if (!qdq.empty()) check_report_path(qdq, {model, plan});
  if (!arguments.timing_cache.empty()) check_report_path(arguments.timing_cache, {model, plan, qdq});
}

/// Gives the description of what was saved.
Json build(const BuildArguments& arguments) {
  ProgressBar bar;
  const VisionSettings settings = parse_vision_options(arguments.vision);
  PredictorOptions options = settings.predictor;
  options.engine = build_options(arguments, bar);
  calibrate_with(settings, options.engine);
  const std::filesystem::path path = to_path(arguments.model.path);
  check_build_paths(arguments);
  const bool is_predictor = builds_predictor(arguments, options);
  if (is_predictor && has_shapes(options.engine)) {
    throw Error(ErrorCode::InvalidArgument,
                "a predictor's plan takes no shapes; its sizes follow from --size, --batch and --frame-size");
  }
  const DeferredInterruptions deferred;
  return is_predictor ? save(Predictor::load(path, options), arguments, bar)
                      : save(Engine::load(path, options.engine), arguments, bar);
}

void print_summary(const Json& summary) {
  const auto text = [&](const char* key) { return summary.at(key).get<std::string>(); };
  const std::string size = summary.at("bytes").is_null() ? "" : ", " + format_bytes(summary.at("bytes"));
  const std::string precision = text("precision");
  if (summary.contains("qdq_model")) fmt::print("Wrote the Q/DQ model {}\n", text("qdq_model"));
  if (summary.at("plan").is_null()) return;
  print_table({{"Plan", fmt::format("{} ({}{})", text("plan"), text("kind"), size)},
               {"Built on", fmt::format("{} ({}), in {:.2f} s", text("device"), text("device_name"),
                                        summary.at("build_seconds").get<double>())},
               {"Precision", precision == "default" ? "tf32 on a GPU, and fp32 on the CPU" : precision},
               {"Without NVRTC", served_without_nvrtc(summary.at("targets"))}});
  print_plan_sections(summary);
  print_precision_sections(summary);
  if (summary.at("targets").empty()) {
    fmt::print(
        "\nA GPU will need NVRTC to load this plan. To add its kernels, give --target, such as sm_86.\n");
  }
}

}  // namespace

ExitStatus execute(const BuildArguments& arguments) {
  const auto start = std::chrono::steady_clock::now();
  const Json built = build(arguments);
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  std::error_code not_a_file;
  const uintmax_t bytes = std::filesystem::file_size(to_path(arguments.output), not_a_file);

  Json summary{{"plan", arguments.output.empty() ? Json() : Json(arguments.output)},
               {"kind", built.contains("predictor") ? "predictor" : "engine"},
               {"bytes", not_a_file ? Json() : Json(bytes)},
               {"build_seconds", elapsed.count()},
               {"precision", built.at("requested_precision")}};
  for (const char* key : {"optimization_level", "device", "device_name", "targets", "inputs", "outputs",
                          "profiles", "predictor", "deterministic", "layer_precisions", "calibration"}) {
    if (built.contains(key)) summary[key] = built.at(key);
  }
  if (!arguments.qdq_output.empty()) summary["qdq_model"] = arguments.qdq_output;
  if (arguments.json) {
    print_json(summary);
  } else {
    print_summary(summary);
  }
  return ExitStatus::Done;
}

}  // namespace kiln::cli
