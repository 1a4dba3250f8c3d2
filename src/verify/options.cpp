#include "verify/options.h"

#include <cfloat>

#include "vision/option_checks.h"

namespace kiln::verify {
namespace {

void refuse_if(bool condition, std::string_view message) {
  if (condition) fail(ErrorCode::InvalidArgument, "{}", message);
}

bool shapes_predictions(const Options& options) {
  const vision::PredictOptions& predict = options.predict;
  return options.window || predict.confidence || predict.iou || predict.class_agnostic || predict.tiled;
}

}  // namespace

void check_ranges(const Options& options) {
  vision::check_range("max_error", options.limits.max_error, 0.0F, FLT_MAX);
  vision::check_range("min_agreement", options.limits.min_agreement, 0.0F, 1.0F);
  vision::check_range("max_score_difference", options.limits.max_score_difference, 0.0F, 1.0F);
  vision::check_range("match_iou", options.match_iou, 0.01F, 1.0F);
  vision::check_range("confidence", options.predict.confidence, 0.0F, 1.0F);
  validate(EngineOptions{.device = options.reference_device,
                         .device_index = options.reference_device_index,
                         .precision = options.reference_precision});
}

void validate(const Options& options, bool is_predictor) {
  check_ranges(options);
  const bool has_tensors = !options.inputs.empty() || !options.reference_outputs.empty();
  const bool has_images = !options.images.empty();
  if (options.baseline) {
    refuse_if(has_tensors || has_images || options.reference_model || shapes_predictions(options),
              "a baseline has its own inputs, results, thresholds and tiling, so give none of those with it");
  } else if (is_predictor) {
    refuse_if(has_tensors, "images cannot be mixed with input tensors or saved outputs");
    refuse_if(!has_images, "a predictor is verified on images, but none was given");
  } else {
    refuse_if(has_images, "an engine is verified on tensors; to use images, load the model as a predictor");
    refuse_if(shapes_predictions(options) || options.match_iou || options.limits.min_agreement ||
                  options.limits.max_score_difference,
              "thresholds, tiling, a window and limits on agreement or scores all need images");
    refuse_if(options.reference_model && !options.reference_outputs.empty(),
              "give a reference model or saved outputs, but not both");
  }
}

}  // namespace kiln::verify
