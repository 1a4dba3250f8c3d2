// Options as the C ABI takes them, for the length of one load. Not part of the public API.
#pragma once

#include <exception>
#include <list>
#include <optional>
#include <string>
#include <vector>

#include "kiln/engine_options.hpp"
#include "kiln/predictor_options.hpp"

namespace kiln {
inline namespace v1 {
namespace abi {

inline kiln_optional_int to_c(std::optional<int> value) { return {value ? 1 : 0, value.value_or(0)}; }
inline kiln_optional_float to_c(std::optional<float> value) { return {value ? 1 : 0, value.value_or(0.0F)}; }
inline kiln_optional_size to_c(std::optional<Size> size) {
  return size ? kiln_optional_size{1, {size->width, size->height}} : kiln_optional_size{};
}

inline kiln_predict_options to_c(const PredictOptions& options) {
  kiln_predict_options raw{};
  check(kiln_predict_options_init(&raw, sizeof(raw)));
  raw.confidence = to_c(options.confidence);
  raw.iou = to_c(options.iou);
  raw.class_agnostic = options.class_agnostic ? 1 : 0;
  raw.top_k = options.top_k;
  raw.tiled = options.tiled ? 1 : 0;
  raw.tile_size = to_c(options.tile_size);
  raw.tile_overlap = to_c(options.tile_overlap);
  return raw;
}

/// All of a predictor's options but its engine's.
class VisionArguments {
 public:
  explicit VisionArguments(const PredictorOptions& options, const kiln_engine_options* engine = nullptr)
      : labels_(views(options.labels)), labels_file_(utf8(options.labels_file)) {
    check(kiln_predictor_options_init(&raw_, sizeof(raw_)));
    raw_.engine = engine;
    raw_.labels = labels_.data();
    raw_.label_count = labels_.size();
    raw_.labels_file = view(labels_file_);
    raw_.mean = options.mean.data();
    raw_.mean_count = options.mean.size();
    raw_.std = options.std.data();
    raw_.std_count = options.std.size();
    raw_.task = static_cast<kiln_task>(options.task);
    raw_.preset = static_cast<kiln_preset>(options.preset);
    raw_.resize = static_cast<kiln_resize_kind>(options.resize);
    raw_.interpolation = static_cast<kiln_interpolation>(options.interpolation);
    raw_.color = static_cast<kiln_color_order>(options.color);
    raw_.input_layout = static_cast<kiln_layout>(options.input_layout);
    raw_.input_size = to_c(options.input_size);
    raw_.scale = to_c(options.scale);
    raw_.fill = to_c(options.fill);
    raw_.size_multiple = to_c(options.size_multiple);
    raw_.crop_fraction = to_c(options.crop_fraction);
    raw_.head = static_cast<kiln_head>(options.head);
    raw_.output_layout = static_cast<kiln_layout>(options.output_layout);
    raw_.scores = static_cast<kiln_score_kind>(options.scores);
    raw_.max_detections = options.max_detections.value_or(raw_.max_detections);
    raw_.batch_size = options.batch_size;
    raw_.frame_size = to_c(options.frame_size);
  }
  VisionArguments(const VisionArguments&) = delete;
  VisionArguments& operator=(const VisionArguments&) = delete;

  const kiln_predictor_options* raw() const noexcept { return &raw_; }

 private:
  std::vector<kiln_string> labels_;
  std::string labels_file_;
  kiln_predictor_options raw_{};
};

class CalibrationArguments {
 public:
  explicit CalibrationArguments(const Calibration& given)
      : folder_(utf8(given.folder)), cache_(utf8(given.cache)) {
    for (const std::vector<Input>& sample : given.samples)
      samples_.push_back({inputs_.emplace_back(named_views(sample)).data(), sample.size()});
    for (const Image& image : given.images) images_.push_back(image.view());
    raw_.struct_size = sizeof(raw_);
    raw_.folder = view(folder_);
    raw_.samples = samples_.data();
    raw_.sample_count = samples_.size();
    raw_.images = images_.data();
    raw_.image_count = images_.size();
    if (given.preprocessing) raw_.preprocessing = preprocessing_.emplace(*given.preprocessing).raw();
    raw_.cache = view(cache_);
    raw_.method = static_cast<kiln_calibration_method>(given.method);
    raw_.percentile = given.percentile;
    raw_.accuracy_budget = given.accuracy_budget;
    raw_.window_low = given.window ? given.window->first : 0;
    raw_.window_high = given.window ? given.window->second : 0;
  }

  const kiln_calibration* raw() const noexcept { return &raw_; }

 private:
  std::string folder_;
  std::string cache_;
  std::list<std::vector<kiln_named_tensor>> inputs_;
  std::vector<kiln_sample> samples_;
  std::vector<kiln_image_view> images_;
  std::optional<VisionArguments> preprocessing_;
  kiln_calibration raw_{};
};

class EngineArguments {
 public:
  explicit EngineArguments(const EngineOptions& options)
      : options_(options),
        cache_dir_(utf8(options.cache_dir)),
        timing_cache_(utf8(options.timing_cache)),
        targets_(views(options.targets)),
        debug_tensors_(views(options.debug_tensors)),
        custom_operators_(handles(options.custom_operators)) {
    // To the C ABI, -1 would mean the default.
    if (options.optimization_level == -1) {
      throw Error(ErrorCode::InvalidArgument, "the option optimization_level must be 0, 1 or 2, but is -1");
    }
    for (const auto& [min, opt, max] : options.profiles)
      profiles_.push_back({keep(min), min.size(), keep(opt), opt.size(), keep(max), max.size()});
    check(kiln_engine_options_init(&raw_, sizeof(raw_)));
    raw_.device = static_cast<kiln_device_kind>(options.device.kind);
    raw_.device_index = options.device.index;
    raw_.precision = static_cast<kiln_precision>(options.precision);
    raw_.threads = options.threads;
    raw_.optimization_level = options.optimization_level.value_or(raw_.optimization_level);
    raw_.allow_external_links = options.allow_external_links ? 1 : 0;
    raw_.shapes = keep(options.shapes);
    raw_.shape_count = options.shapes.size();
    raw_.cache_dir = view(cache_dir_);
    raw_.progress = options.progress ? &report : nullptr;
    raw_.progress_user = this;
    raw_.profiles = profiles_.data();
    raw_.profile_count = profiles_.size();
    raw_.workspace_limit = options.workspace_limit;
    raw_.timing_cache = view(timing_cache_);
    raw_.targets = targets_.data();
    raw_.target_count = targets_.size();
    raw_.debug_tensors = debug_tensors_.data();
    raw_.debug_tensor_count = debug_tensors_.size();
    raw_.warmup_runs = options.warmup_runs;
    raw_.max_contexts = options.max_contexts;
    raw_.custom_operators = custom_operators_.data();
    raw_.custom_operator_count = custom_operators_.size();
    raw_.deterministic = options.deterministic ? 1 : 0;
    keep_precisions();
  }
  EngineArguments(const EngineArguments&) = delete;
  EngineArguments& operator=(const EngineArguments&) = delete;

  const kiln_engine_options* raw() noexcept { return &raw_; }

  /// Throws what the progress function threw, or else the load's own failure.
  void finish(kiln_status status) const {
    if (failure_) std::rethrow_exception(failure_);
    check(status);
  }

 private:
  void keep_precisions() {
    for (const auto& [layers, precision] : options_.layer_precisions)
      layer_precisions_.push_back({view(layers), static_cast<kiln_precision>(precision), 0});
    for (const auto& [tensor, low, high] : options_.ranges) ranges_.push_back({view(tensor), low, high});
    raw_.layer_precisions = layer_precisions_.data();
    raw_.layer_precision_count = layer_precisions_.size();
    raw_.ranges = ranges_.data();
    raw_.range_count = ranges_.size();
    if (options_.calibration) raw_.calibration = calibration_.emplace(*options_.calibration).raw();
  }

  const kiln_input_shape* keep(const std::vector<InputShape>& shapes) {
    std::vector<kiln_input_shape>& kept = shape_lists_.emplace_back();
    for (const auto& [name, shape] : shapes) kept.push_back({view(name), shape.data(), shape.size()});
    return kept.data();
  }

  // Holds an exception from the caller's progress function, since none may cross the C ABI.
  static int32_t report(void* user, const kiln_string* stage, int32_t done, int32_t total) noexcept {
    EngineArguments& self = *static_cast<EngineArguments*>(user);
    try {
      if (!self.failure_) self.options_.progress({stage->data, stage->size}, done, total);
    } catch (...) {
      self.failure_ = std::current_exception();
    }
    return self.failure_ ? 1 : 0;
  }

  const EngineOptions& options_;
  std::string cache_dir_;
  std::string timing_cache_;
  std::vector<kiln_string> targets_;
  std::vector<kiln_string> debug_tensors_;
  std::vector<const kiln_operator*> custom_operators_;
  std::list<std::vector<kiln_input_shape>> shape_lists_;
  std::vector<kiln_profile> profiles_;
  std::vector<kiln_layer_precision> layer_precisions_;
  std::vector<kiln_tensor_range> ranges_;
  std::optional<CalibrationArguments> calibration_;
  kiln_engine_options raw_{};
  std::exception_ptr failure_;
};

class PredictorArguments {
 public:
  explicit PredictorArguments(const PredictorOptions& options)
      : engine_(options.engine), vision_(options, engine_.raw()) {}

  const kiln_predictor_options* raw() const noexcept { return vision_.raw(); }
  void finish(kiln_status status) const { engine_.finish(status); }

 private:
  EngineArguments engine_;
  VisionArguments vision_;
};

}  // namespace abi
}  // namespace v1
}  // namespace kiln
