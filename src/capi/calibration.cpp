#include "capi/calibration.h"

#include "calibration/calibration.h"
#include "calibration/overrides.h"
#include "capi/engine.h"
#include "capi/image.h"
#include "capi/predictor_options.h"
#include "capi/sized.h"

namespace kiln::capi {
namespace {

calibration::Options calibration_from_c(const kiln_calibration& given,
                                        const vision::PredictorOptions* predictor) {
  calibration::Options options{.images = images_from_c(given.images, given.image_count),
                               .is_for_predictor = predictor != nullptr,
                               .method = static_cast<calibration::Method>(given.method)};
  if (given.folder.size > 0) options.folder = path_from_c(given.folder, "the calibration folder");
  if (given.cache.size > 0) options.cache = path_from_c(given.cache, "the calibration cache");
  for (const kiln_sample& sample : required(given.samples, given.sample_count, "the calibration samples"))
    options.samples.push_back(tensors_from_c(sample.inputs, sample.input_count, "input"));
  if (given.percentile != 0) options.percentile = given.percentile;
  if (given.accuracy_budget != 0) options.budget = given.accuracy_budget;
  if (given.window_low != 0 || given.window_high != 0) options.window = {given.window_low, given.window_high};
  options.vision = predictor ? *predictor : vision_options_from_c(given.preprocessing);
  return options;
}

}  // namespace

void add_precisions(const kiln_engine_options& given, const vision::PredictorOptions* predictor,
                    EngineOptions& options) {
  for (const kiln_layer_precision& entry :
       required(given.layer_precisions, given.layer_precision_count, "the option layer_precisions")) {
    check_reserved(entry.reserved, {"kiln_layer_precision"});
    options.layer_precisions.push_back(
        {from_c(entry.layers, "a layer's name"), static_cast<Precision>(entry.precision)});
  }
  for (const kiln_tensor_range& entry : required(given.ranges, given.range_count, "the option ranges"))
    options.ranges[from_c(entry.tensor, "a tensor's name")] = {entry.low, entry.high};
  options.calibrate = calibration::check_overrides;
  if (!given.calibration) return;
  options.calibrate = [how = calibration_from_c(widened(given.calibration, {"kiln_calibration"}), predictor)](
                          Source& source, const EngineOptions& asked) {
    calibration::calibrate(source, asked, how);
  };
}

CalibrationView::CalibrationView(const EngineOptions& options) : options_(options) {
  for (const RaisedLayer& layer : options.calibration.raised) {
    raised_.push_back({to_c(layer.name), to_c(layer.reason), static_cast<kiln_precision>(layer.precision),
                       static_cast<kiln_raise_cause>(layer.cause)});
  }
}

void CalibrationView::write(kiln_calibration_info* info) const {
  const CalibrationRecord& record = options_.calibration;
  fill(info,
       {.sample_count = record.samples,
        .raised_layers = raised_.data(),
        .raised_layer_count = raised_.size(),
        .accuracy_measure = to_c(record.accuracy.measure),
        .accuracy_loss = record.accuracy.loss,
        .has_stale_scales = record.is_stale && options_.precision == Precision::Int8 ? 1 : 0},
       {"kiln_calibration_info"});
}

}  // namespace kiln::capi
