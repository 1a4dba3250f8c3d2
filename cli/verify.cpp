#include "kiln/verify.hpp"

#include <fmt/format.h>

#include "commands.h"
#include "files.h"
#include "image_list.h"
#include "interruption.h"
#include "parse.h"
#include "print.h"
#include "shapes.h"

namespace kiln::cli {
namespace {

std::optional<float> parse_limit(std::string_view option, const std::optional<std::string>& text, double most) {
  if (!text) return std::nullopt;
  return static_cast<float>(parse_in_range(option, *text, 0, most));
}

VerifyOptions verify_options(const VerifyArguments& arguments, const VisionSettings& vision) {
  VerifyOptions options{
      .predict = vision.predict,
      .window = vision.window,
      .match_iou = parse_limit("--match-iou", arguments.match_iou, 1),
      .inputs = read_inputs(arguments.inputs),
      .reference_outputs = read_inputs(arguments.reference_outputs),
      .baseline = to_path(arguments.baseline.value_or("")),
      .reference_model = to_path(arguments.reference_model.value_or("")),
      .reference_device = parse_device("--reference-device", arguments.reference_device),
      .reference_precision = parse_precision("--reference-precision", arguments.reference_precision),
      .max_error = parse_limit("--max-error", arguments.max_error, 1e9),
      .min_agreement = parse_limit("--min-agreement", arguments.min_agreement, 1),
      .max_score_difference = parse_limit("--max-score-difference", arguments.max_score_difference, 1),
      .skip_layers = arguments.no_layers};
  for (const ListedImage& image : list_images(arguments.images)) {
    if (image.error) throw Error(*image.error);
    options.images.push_back(image.path);
  }
  return options;
}

void check_verify_report(const VerifyArguments& arguments, const VerifyOptions& options) {
  if (!arguments.report) return;
  std::vector<std::string> read{arguments.model.path, arguments.reference_model.value_or("")};
  for (const std::filesystem::path& image : options.images) read.push_back(to_utf8(image));
  if (arguments.baseline) read.push_back(to_utf8(options.baseline / "baseline.json"));
  check_report_path(*arguments.report, read);
}

ExitStatus show_verification(const VerifyArguments& arguments, const Verification& verification,
                             ProgressBar& bar) {
  bar.erase();
  if (arguments.report) verification.save_report(to_path(*arguments.report));
  fmt::print("{}\n", arguments.json ? verification.json() : verification.summary());
  return verification.passed() ? ExitStatus::Done : ExitStatus::CheckFailed;
}

template <class Model>
ExitStatus compare_or_record(const VerifyArguments& arguments, const Model& model, const VerifyOptions& options,
                             ProgressBar& bar) {
  if (!arguments.record) {
    const ExitStatus status = show_verification(arguments, Verification::of(model, options), bar);
    report_choices(arguments.model, model);
    return status;
  }
  {
    const DeferredInterruptions deferred;
    record_baseline(model, to_path(*arguments.record), options);
  }
  bar.erase();
  report_choices(arguments.model, model);
  if (arguments.json) {
    fmt::print("{{\"baseline\":{},\"images\":{}}}\n", json_string(*arguments.record), options.images.size());
  } else {
    fmt::print("Recorded {} {} in '{}'.\n", device_id(model.device()), name_of(model.precision()),
               *arguments.record);
  }
  return ExitStatus::Done;
}

}  // namespace

ExitStatus execute(const VerifyArguments& arguments) {
  ProgressBar bar;
  const VisionSettings vision = parse_vision_options(arguments.vision);
  PredictorOptions loading = vision.predictor;
  loading.engine = engine_options(arguments.model, bar);
  calibrate_with(arguments.images.empty() ? vision : VisionSettings{.window = vision.window}, loading.engine);
  VerifyOptions options = verify_options(arguments, vision);
  options.progress = loading.engine.progress;
  check_verify_report(arguments, options);
  const std::filesystem::path path = to_path(arguments.model.path);
  if (arguments.baseline)
    return show_verification(arguments, Verification::of_baseline(path, options, loading), bar);

  // The model is tuned as `kiln run` or `kiln predict` would tune it.
  const ModelKind kind = kind_of(arguments.model);
  if (options.images.empty()) {
    if (!arguments.vision.empty() && !loading.engine.calibration)
      throw Error(ErrorCode::InvalidArgument,
                  arguments.vision.begin()->first + " needs images, but none was given");
    options.window.reset();
    if (kind == ModelKind::Onnx) loading.engine.shapes = shapes_to_tune(loading.engine.shapes, options.inputs);
    return compare_or_record(arguments, Engine::load(path, loading.engine), options, bar);
  }
  if (!loading.frame_size && kind != ModelKind::PredictorPlan)
    loading.frame_size =
        vision.predict.tiled ? vision.predict.tile_size : Image::load(options.images[0]).size();
  return compare_or_record(arguments, Predictor::load(path, loading), options, bar);
}

}  // namespace kiln::cli
