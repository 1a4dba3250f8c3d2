// Compares a loaded model, the candidate, with a reference.
#pragma once

#include <cmath>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "kiln/verify.h"
#include "kiln/vision.hpp"

namespace kiln {
inline namespace v1 {

/// The reference is a baseline, or saved outputs, or else a second engine.
struct VerifyOptions {
  std::vector<std::filesystem::path> images = {};  ///< For a predictor: files, and folders of them.
  /// A classifier's image counts only if the reference has at least this confidence.
  PredictOptions predict = {};
  std::optional<std::pair<float, float>> window = {};  ///< The sample values that become black and white.
  std::optional<float> match_iou = {};  ///< The least overlap of two boxes that are one object; 0.8 if unset.
  std::vector<Input> inputs = {};       ///< For an engine. Those that are left out are seeded random values.

  std::vector<NamedTensor> reference_outputs = {};  ///< Saved outputs for `inputs`.
  std::filesystem::path baseline = {};              ///< A recorded folder, which has its own inputs.
  std::filesystem::path reference_model = {};       ///< By default the candidate's own model.
  Device reference_device = {DeviceKind::Cpu};
  Precision reference_precision = Precision::Fp32;

  // The limits. Those that are unset suit the less exact of the two precisions.
  std::optional<float> max_error = {};      ///< Of an output: its difference's L2 norm over the reference's.
  std::optional<float> min_agreement = {};  ///< Of each task measure.
  std::optional<float> max_score_difference = {};

  bool skip_layers = false;  ///< Measures neither the error nor the time of each layer.
  /// As in EngineOptions.
  std::function<void(std::string_view stage, int done, int total)> progress = {};
};

struct VerifiedMeasure {
  std::string name;  ///< Such as "top1", "boxes", "dice" or "error".
  double value = 0;
  std::optional<double> limit;
  bool higher_is_better = false;
  bool passed = false;
};

struct VerifiedLayer {
  std::string name;
  std::string op;
  double error = 0;          ///< Relative, over all the inputs.
  double added_error = 0;    ///< How far that is above the error of every layer that feeds it.
  double largest_value = 0;  ///< The largest finite magnitude on either side.
};

namespace abi {

/// Makes a call of the C ABI with these options, and throws if it fails.
template <class Call>
void with_options(const VerifyOptions& options, const Call& call) {
  const EngineOptions reporting{.progress = options.progress};
  EngineArguments relay(reporting);
  std::vector<std::string> images;
  images.reserve(options.images.size());
  for (const std::filesystem::path& image : options.images) images.push_back(utf8(image));
  const std::vector<kiln_string> image_views = views(images);
  const kiln_predict_options predict = to_c(options.predict);
  const std::vector<kiln_named_tensor> inputs = named_views(options.inputs);
  const std::vector<kiln_named_tensor> outputs = named_views(options.reference_outputs);
  const std::string baseline = utf8(options.baseline);
  const std::string reference_model = utf8(options.reference_model);
  const auto [low, high] = options.window.value_or(std::pair(0.0F, 0.0F));
  const kiln_verify_options raw{
      .struct_size = sizeof(raw),
      .images = image_views.data(),
      .image_count = image_views.size(),
      .predict = &predict,
      .inputs = inputs.data(),
      .input_count = inputs.size(),
      .reference_outputs = outputs.data(),
      .reference_output_count = outputs.size(),
      .baseline = view(baseline),
      .reference_model = view(reference_model),
      .progress = relay.raw()->progress,
      .progress_user = relay.raw()->progress_user,
      .reference_device = static_cast<kiln_device_kind>(options.reference_device.kind),
      .reference_device_index = options.reference_device.index,
      .reference_precision = static_cast<kiln_precision>(options.reference_precision),
      .skip_layers = options.skip_layers ? 1 : 0,
      .window_low = low,
      .window_high = high,
      .match_iou = to_c(options.match_iou),
      .max_error = to_c(options.max_error),
      .min_agreement = to_c(options.min_agreement),
      .max_score_difference = to_c(options.max_score_difference)};
  relay.finish(call(&raw));
}

template <class Record, class Handle>
void record(Record call, Handle model, const std::filesystem::path& folder, const VerifyOptions& options) {
  const std::string text = utf8(folder);
  with_options(options,
               [&](const kiln_verify_options* raw) { return call(model, raw, text.data(), text.size()); });
}

}  // namespace abi

/// What a comparison found. A measure past its limit does not throw: see passed().
class Verification {
 public:
  static Verification of(const Engine& candidate, const VerifyOptions& options = {}) {
    return make(options, [&](const kiln_verify_options* raw, kiln_verification** made) {
      return kiln_engine_verify(candidate.native_handle(), raw, made);
    });
  }

  static Verification of(const Predictor& candidate, const VerifyOptions& options) {
    return make(options, [&](const kiln_verify_options* raw, kiln_verification** made) {
      return kiln_predictor_verify(candidate.native_handle(), raw, made);
    });
  }

  /// Loads a model as `options.baseline` was recorded, and checks it. A plan keeps its own options. What
  /// `overrides` sets comes before either's.
  static Verification of_baseline(const std::filesystem::path& model, const VerifyOptions& options,
                                  const PredictorOptions& overrides = {}) {
    const std::string text = abi::utf8(model);
    const abi::PredictorArguments arguments(overrides);
    return make(options, [&](const kiln_verify_options* raw, kiln_verification** made) {
      const kiln_status status = kiln_verify_baseline(text.data(), text.size(), arguments.raw(), raw, made);
      // Throws only what the load's own progress function threw.
      arguments.finish(KILN_OK);
      return status;
    });
  }

  /// Whether every measure is within its limit.
  bool passed() const noexcept { return info_.passed != 0; }
  /// A few lines for people.
  std::string summary() const { return abi::copy(info_.summary); }
  /// Everything, as `kiln verify --json` prints it.
  std::string json() const { return abi::copy(info_.json); }

  std::vector<VerifiedMeasure> measures() const {
    std::vector<VerifiedMeasure> all;
    for (int32_t i = 0; i < info_.measure_count; ++i) {
      kiln_verified_measure raw{};
      raw.struct_size = sizeof(raw);
      abi::check(kiln_verification_get_measure(handle_.get(), i, &raw));
      all.push_back({abi::copy(raw.name), raw.value,
                     std::isnan(raw.limit) ? std::nullopt : std::optional(raw.limit), raw.higher_is_better != 0,
                     raw.passed != 0});
    }
    return all;
  }

  /// In the order in which they run.
  std::vector<VerifiedLayer> layers() const {
    std::vector<VerifiedLayer> all;
    all.reserve(static_cast<size_t>(info_.layer_count));
    for (int32_t i = 0; i < info_.layer_count; ++i) all.push_back(layer(i));
    return all;
  }

  // The first layer of each kind.
  std::optional<VerifiedLayer> diverging_layer() const { return found(info_.diverging_layer); }
  std::optional<VerifiedLayer> not_finite_layer() const { return found(info_.not_finite_layer); }
  std::optional<VerifiedLayer> overflowing_layer() const { return found(info_.overflowing_layer); }

  /// Writes one HTML page that needs no other file, whole or not at all.
  void save_report(const std::filesystem::path& path) const {
    const std::string text = abi::utf8(path);
    abi::check(kiln_verification_save_report(handle_.get(), text.data(), text.size()));
  }

 private:
  Verification() = default;

  template <class Compare>
  static Verification make(const VerifyOptions& options, const Compare& compare) {
    Verification result;
    abi::with_options(options, [&](const kiln_verify_options* raw) {
      kiln_verification* made = nullptr;
      const kiln_status status = compare(raw, &made);
      result.handle_.reset(made, kiln_verification_release);
      return status;
    });
    result.info_.struct_size = sizeof(result.info_);
    abi::check(kiln_verification_get_info(result.handle_.get(), &result.info_));
    return result;
  }

  VerifiedLayer layer(int32_t index) const {
    kiln_verified_layer raw{};
    raw.struct_size = sizeof(raw);
    abi::check(kiln_verification_get_layer(handle_.get(), index, &raw));
    return {abi::copy(raw.name), abi::copy(raw.op), raw.error, raw.added_error, raw.largest_value};
  }

  std::optional<VerifiedLayer> found(int32_t index) const {
    return index < 0 ? std::nullopt : std::optional(layer(index));
  }

  std::shared_ptr<kiln_verification> handle_;
  kiln_verification_info info_{};
};

/// Writes the inputs, the results and the options to a new or empty folder, whole or not at all.
inline void record_baseline(const Engine& model, const std::filesystem::path& folder,
                            const VerifyOptions& options = {}) {
  abi::record(kiln_engine_record_baseline, model.native_handle(), folder, options);
}

inline void record_baseline(const Predictor& model, const std::filesystem::path& folder,
                            const VerifyOptions& options) {
  abi::record(kiln_predictor_record_baseline, model.native_handle(), folder, options);
}

}  // namespace v1
}  // namespace kiln
