#include "calibration/calibration.h"

#include <cmath>

#include "calibration/budget.h"
#include "calibration/early_layers.h"
#include "calibration/overflow.h"
#include "calibration/overrides.h"
#include "calibration/ranges.h"
#include "calibration/speed.h"
#include "core/log.h"
#include "core/thread_pool.h"
#include "onnx/calibration_cache.h"
#include "onnx/quantization.h"
#include "vision/option_checks.h"

namespace kiln::calibration {
namespace {

void require_that(bool valid, std::string_view problem) {
  if (!valid) fail(ErrorCode::InvalidArgument, "{}", problem);
}

void check_options(const Options& options) {
  const int sources =
      (options.folder ? 1 : 0) + (options.samples.empty() ? 0 : 1) + (options.images.empty() ? 0 : 1);
  require_that(sources <= 1, "give calibration only one of a folder, samples and images");
  require_that(sources == 1 || !options.budget, "an accuracy budget needs calibration data to be measured on");
  require_that(sources == 1 || options.cache, "calibration needs a folder, samples, images or a cache");
  vision::check_choice("calibration method", options.method, Method::Entropy);
  require_that(!options.cache || options.method == Method::MinMax,
               "a calibration cache gives the ranges, so leave the calibration method unset");
  require_that(!options.percentile || options.method == Method::Percentile,
               "a percentile is only for the calibration method percentile");
  vision::check_range("percentile", options.percentile, 90.0F, 100.0F);
  if (options.budget && !(*options.budget > 0 && *options.budget < 1)) {
    fail(ErrorCode::InvalidArgument,
         "the accuracy budget must be a share between 0 and 1, such as 0.02 for 2%, but is {}",
         *options.budget);
  }
}

void forget_calibration(EngineOptions& options) {
  lower_layers(options, [](const RaisedLayer&) { return true; });
  for (const std::string& tensor : options.calibration.found_ranges) options.ranges.erase(tensor);
  options.calibration = {};
}

/// The caller's own ranges stay.
void add_ranges(EngineOptions& options, const TensorRanges& ranges, std::string method) {
  for (const auto& entry : ranges) {
    if (options.ranges.insert(entry).second) options.calibration.found_ranges.insert(entry.first);
  }
  options.calibration.method = std::move(method);
}

void read_cache(Source& source, const Path& path) {
  EngineOptions& options = source.options;
  onnx::Quantization cached{options.ranges, options.layer_precisions};
  cached.ranges.merge(onnx::parse_calibration_cache(read_file(path).text(), to_utf8(path)));
  const onnx::Quantization fitted = onnx::fit_cached_ranges(source.model, source.reading, std::move(cached));
  add_ranges(options, fitted.ranges, "TensorRT cache");
  for (const auto& [layer, precision] : std::span(fitted.layers).subspan(options.layer_precisions.size()))
    raise_layer(options, {layer, precision, RaiseCause::MissingRange, "the cache lacks one of its tensors"});
}

std::string method_name(const Options& options) {
  if (options.method == Method::Percentile) return fmt::format("percentile {}", options.percent_kept());
  return options.method == Method::Entropy ? "entropy" : "min-max";
}

/// The tensors that need ranges, if any do.
std::vector<std::string> tensors_to_quantize(const Source& source) {
  if (source.options.precision != Precision::Int8) return {};
  onnx::QuantizationSurvey survey =
      onnx::survey_quantization(source.model, source.reading, source.options.layer_precisions);
  if (survey.is_quantized)
    log(LogLevel::Warning, "'{}' is already quantised, so it keeps its own scales", source.reading.source);
  return std::move(survey.tensors);
}

/// With no budget, a quick look is all that stands between the caller and a ruined model.
void glance_at_int8(Source& source, const Samples& samples) {
  constexpr double kAlarmingLoss = 0.2;
  std::unique_ptr<Judge> judge = Judge::glancing_at_outputs(source, samples);
  double loss = spare_early_layers(source, *judge);
  if (std::unique_ptr<Judge> of_task = Judge::glancing_at_task(source, samples)) {
    judge = std::move(of_task);
    loss = judge->loss(judged_trial_of(source, Precision::Int8), true);
  }
  if (!std::isfinite(loss)) return;
  source.options.calibration.accuracy = {.measure = judge->measure(), .loss = static_cast<float>(loss)};
  if (loss <= kAlarmingLoss) return;
  log(LogLevel::Warning,
      "INT8 loses {:.0f}% against FP32 on the calibration data ({}), so its results may be useless; give an "
      "accuracy budget, such as 0.05, or use fp16",
      100 * loss, judge->measure());
}

void learn_from_data(Source& source, const Options& options, const Samples& samples,
                     const std::vector<std::string>& quantized) {
  const std::vector<Probe> probes = probes_of(source);
  const Observer observer(source, samples, probes, quantized);
  const TensorRanges extremes = observer.extremes();
  source.options.calibration.samples = samples.size();
  if (!quantized.empty()) add_ranges(source.options, observer.ranges(extremes, options), method_name(options));
  mend_overflow(source, extremes);
  if (options.budget) {
    meet_budget(source, samples, *options.budget);
  } else if (source.options.precision == Precision::Int8) {
    glance_at_int8(source, samples);
  }
}

}  // namespace

void calibrate(Source& source, const EngineOptions& given, const Options& options) {
  check_options(options);
  const ThreadLimit limit(source.options.threads);
  Precision& precision = source.options.precision;
  if (precision == Precision::Default) precision = Precision::Int8;
  if (precision < Precision::Fp16 || (options.cache && precision != Precision::Int8)) {
    fail(ErrorCode::InvalidArgument, "{}, but the precision is {}",
         options.cache ? "a calibration cache is for int8" : "calibration is for int8 and fp16",
         name_of(precision));
  }
  check_overrides(source, given);
  forget_calibration(source.options);
  std::vector<std::string> quantized = tensors_to_quantize(source);
  if (options.cache && !quantized.empty()) {
    read_cache(source, *options.cache);
    quantized.clear();
  }
  const auto samples = options.has_data() ? std::make_unique<const Samples>(source, options) : nullptr;
  if (samples) learn_from_data(source, options, *samples, quantized);
  if (const LayerTimer timer = gpu_timer(source, options, samples.get())) raise_slow_layers(source, timer);
}

}  // namespace kiln::calibration
