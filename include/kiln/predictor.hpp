#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "kiln/engine.hpp"
#include "kiln/prediction.hpp"
#include "kiln/predictor_options.hpp"

namespace kiln {
inline namespace v1 {

enum class ModelKind : kiln_model_kind {
  Onnx = KILN_MODEL_ONNX,  ///< Anything but a plan. It is not checked.
  EnginePlan = KILN_MODEL_ENGINE_PLAN,
  PredictorPlan = KILN_MODEL_PREDICTOR_PLAN,
};

/// Tells a plan by its content, without compiling it. Throws for a damaged one.
inline ModelKind model_kind(const std::filesystem::path& path) {
  const std::string text = abi::utf8(path);
  kiln_model_kind kind = 0;
  abi::check(kiln_get_model_kind(text.data(), text.size(), &kind));
  return static_cast<ModelKind>(kind);
}

/// A model compiled together with its preprocessing and decoding. Any number of threads may use one at once,
/// and copies share the compiled model.
class Predictor {
 public:
  /// Compiles an ONNX file, or loads a plan.
  static Predictor load(const std::filesystem::path& path, const PredictorOptions& options = {}) {
    const std::string text = abi::utf8(path);
    return compile(options, [&](const kiln_predictor_options* raw, kiln_predictor** predictor) {
      return kiln_predictor_load(text.data(), text.size(), raw, predictor);
    });
  }

  /// The same from memory, which is not needed after the call. An ONNX model cannot use external data.
  static Predictor load_bytes(std::span<const std::byte> model, const PredictorOptions& options = {}) {
    return compile(options, [&](const kiln_predictor_options* raw, kiln_predictor** predictor) {
      return kiln_predictor_load_bytes(model.data(), model.size(), raw, predictor);
    });
  }

  /// Never Task::Auto.
  Task task() const noexcept { return static_cast<Task>(info_.task); }
  /// One for each class. A class with no name has its number. Empty if the model hides how many there are.
  const std::vector<std::string>& labels() const noexcept { return *labels_; }
  /// The model's input size; the largest, if that follows the picture's shape.
  Size input_size() const noexcept { return {info_.input_size.width, info_.input_size.height}; }
  /// The number of pictures in one run.
  int batch_size() const noexcept { return info_.batch_size; }

  /// The device in use; never DeviceKind::Auto.
  Device device() const noexcept { return {static_cast<DeviceKind>(info_.device), info_.device_index}; }
  std::string device_name() const { return abi::copy(info_.device_name); }
  /// Why DeviceKind::Auto chose this device; otherwise empty.
  std::string device_reason() const { return abi::copy(info_.device_reason); }
  /// The precision in use; never Precision::Default.
  Precision precision() const noexcept { return static_cast<Precision>(info_.precision); }

  /// For the C ABI. It lives as long as any copy of this predictor.
  const kiln_predictor* native_handle() const noexcept { return handle_.get(); }

  CalibrationInfo calibration() const {
    return abi::calibration_of<kiln_predictor>(kiln_predictor_get_calibration, handle_.get());
  }

  Prediction predict(const Image& picture, const PredictOptions& options = {}) const {
    return std::move(predict(std::span(&picture, 1), options).front());
  }

  /// One prediction for each picture. They may differ in size and format, and are run batch_size() at a time.
  std::vector<Prediction> predict(std::span<const Image> pictures, const PredictOptions& options = {}) const {
    std::vector<kiln_image_view> views;
    views.reserve(pictures.size());
    for (const Image& picture : pictures) views.push_back(picture.view());
    const kiln_predict_options raw = abi::to_c(options);
    std::vector<kiln_prediction*> handles(views.size());
    // Reserved first, so that nothing can throw while a handle has no owner.
    std::vector<std::unique_ptr<kiln_prediction, void (*)(kiln_prediction*)>> owners;
    owners.reserve(handles.size());
    abi::check(kiln_predictor_predict(handle_.get(), views.data(), views.size(), &raw, handles.data()));
    for (kiln_prediction* handle : handles) owners.emplace_back(handle, kiln_prediction_release);

    std::vector<Prediction> results(owners.size());
    for (size_t i = 0; i < results.size(); ++i) {
      results[i].labels = labels_;
      results[i].read(std::move(owners[i]));
    }
    return results;
  }

  /// The tensor that the model is given for this picture, as a batch of one. On a GPU it needs NVRTC, even with
  /// a plan.
  Tensor preprocess(const Image& picture) const {
    kiln_tensor* tensor = nullptr;
    abi::check(kiln_predictor_preprocess(handle_.get(), &picture.view(), &tensor));
    return Tensor::adopt({tensor, kiln_tensor_release});
  }

  /// Describes the options, fused layers, chosen kernels and memory as JSON.
  std::string inspect() const {
    kiln_text* json = nullptr;
    abi::check(kiln_predictor_inspect(handle_.get(), &json));
    return abi::take(json);
  }

  /// Writes a plan, whole or not at all. It keeps the options and the labels, so load() needs neither.
  void save(const std::filesystem::path& path) const {
    const std::string text = abi::utf8(path);
    abi::check(kiln_predictor_save(handle_.get(), text.data(), text.size()));
  }

  /// The same into memory, for load_bytes().
  std::vector<std::byte> save_bytes() const {
    kiln_tensor* handle = nullptr;
    abi::check(kiln_predictor_save_bytes(handle_.get(), &handle));
    const Tensor plan = Tensor::adopt({handle, kiln_tensor_release});
    return {plan.bytes().begin(), plan.bytes().end()};
  }

  /// Writes an INT8 predictor's model as an ONNX file with Q/DQ nodes, whole or not at all. It has no pre- or
  /// post-processing.
  void export_qdq(const std::filesystem::path& path) const {
    const std::string text = abi::utf8(path);
    abi::check(kiln_predictor_export_qdq(handle_.get(), text.data(), text.size()));
  }

  /// The weights that can be refitted, in order of name.
  std::vector<TensorInfo> weights() const {
    std::vector<TensorInfo> all;
    for (int32_t i = 0; i < info_.weight_count; ++i) {
      kiln_tensor_info raw{};
      abi::check(kiln_predictor_get_weight(handle_.get(), i, &raw));
      all.push_back(abi::copy(raw));
    }
    return all;
  }

  /// A second predictor with these weights replaced, and the same options and kernels. This one does not
  /// change.
  [[nodiscard]] Predictor refit(const std::vector<NamedTensor>& weights) const {
    const std::vector<kiln_named_tensor> raw = abi::named_views(weights);
    return derive(kiln_predictor_refit, raw.data(), raw.size());
  }

  /// The same with every weight of another ONNX model or plan, which must have the same weights by name.
  [[nodiscard]] Predictor refit_from(const std::filesystem::path& path) const {
    const std::string text = abi::utf8(path);
    return derive(kiln_predictor_refit_from, text.data(), text.size());
  }

  [[nodiscard]] Predictor refit_from_bytes(std::span<const std::byte> model) const {
    return derive(kiln_predictor_refit_from_bytes, model.data(), model.size());
  }

 private:
  explicit Predictor(std::shared_ptr<kiln_predictor> handle) : handle_(std::move(handle)) {
    info_.struct_size = sizeof(info_);
    abi::check(kiln_predictor_get_info(handle_.get(), &info_));
    labels_ = Prediction::copy_of(info_.labels, info_.label_count);
  }

  template <class Load>
  static Predictor compile(const PredictorOptions& options, const Load& load) {
    abi::PredictorArguments arguments(options);
    kiln_predictor* handle = nullptr;
    const kiln_status status = load(arguments.raw(), &handle);
    std::shared_ptr<kiln_predictor> owner(handle, kiln_predictor_release);
    arguments.finish(status);
    return Predictor(std::move(owner));
  }

  template <class Refit, class Source>
  Predictor derive(Refit call, const Source* source, size_t size) const {
    kiln_predictor* handle = nullptr;
    abi::check(call(handle_.get(), source, size, &handle));
    return Predictor({handle, kiln_predictor_release});
  }

  std::shared_ptr<kiln_predictor> handle_;
  kiln_predictor_info info_{};
  std::shared_ptr<const std::vector<std::string>> labels_;
};

}  // namespace v1
}  // namespace kiln
