// How exactly a model is computed, and the calibration that lower precisions need.
#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "kiln/image.hpp"
#include "kiln/runtime.h"
#include "kiln/tensor.hpp"

namespace kiln {
inline namespace v1 {

struct PredictorOptions;

/// The least exact arithmetic allowed. A device without it uses the next more exact kind.
enum class Precision : kiln_precision {
  Default = KILN_PRECISION_DEFAULT,  ///< Fp32 on the CPU, Tf32 on a GPU.
  Fp32 = KILN_PRECISION_FP32,
  Tf32 = KILN_PRECISION_TF32,
  Fp16 = KILN_PRECISION_FP16,
  Int8 = KILN_PRECISION_INT8,  ///< On every device. The layers that stay in floats are as for Fp16.
};

constexpr std::string_view name_of(Precision precision) {
  switch (precision) {
    case Precision::Default: return "default";
    case Precision::Fp32: return "fp32";
    case Precision::Tf32: return "tf32";
    case Precision::Fp16: return "fp16";
    case Precision::Int8: return "int8";
  }
  return "unknown";
}

/// Makes layers more exact than their engine. In an Int8 engine, Int8 quantises a first or last layer, which
/// would otherwise stay in floats.
struct LayerPrecision {
  std::string layers;  ///< A layer's name, in which each * stands for any text.
  Precision precision = Precision::Fp32;
};

/// The values that a tensor's 8-bit levels must cover.
struct TensorRange {
  std::string tensor;
  float low = 0;
  float high = 0;
};

/// How a tensor's range follows from the values that it took.
enum class CalibrationMethod : kiln_calibration_method {
  MinMax = KILN_CALIBRATION_MIN_MAX,
  Percentile = KILN_CALIBRATION_PERCENTILE,
  Entropy = KILN_CALIBRATION_ENTROPY,
};

/// Typical inputs, from which a load finds INT8's ranges, mends FP16 overflow and meets an accuracy budget.
/// Give a folder, samples or images, or else only a cache.
struct Calibration {
  /// Of images, of .npy or .pb files, or of a folder of such files for each sample.
  std::filesystem::path folder = {};
  std::vector<std::vector<Input>> samples = {};  ///< Each is the inputs of one run.
  std::vector<Image> images = {};
  /// How an engine's images become its input. A predictor uses its own options.
  std::shared_ptr<const PredictorOptions> preprocessing = {};
  std::optional<std::pair<float, float>> window = {};  ///< For a folder's images, as Image::window() takes it.
  std::filesystem::path cache =
      {};  ///< A TensorRT calibration cache, which gives the ranges in place of `method`.
  CalibrationMethod method = CalibrationMethod::MinMax;
  float percentile = 0;  ///< For CalibrationMethod::Percentile; 0 is 99.99.
  float accuracy_budget =
      0;  ///< The share of agreement with FP32 that may be lost, such as 0.02; 0 is no budget.
};

/// Why the builder made a layer more exact than its engine.
enum class RaiseCause : kiln_raise_cause {
  Overflow = KILN_RAISED_FOR_OVERFLOW,
  Budget = KILN_RAISED_FOR_BUDGET,
  MissingRange = KILN_RAISED_FOR_MISSING_RANGE,  ///< The calibration cache lacks one of its tensors.
  Speed = KILN_RAISED_FOR_SPEED,                 ///< FP16 is as fast on the GPU that built the engine.
  Sensitivity = KILN_RAISED_FOR_SENSITIVITY,     ///< It is one of a few early layers that make most error.
};

struct RaisedLayer {
  std::string name;
  Precision precision = Precision::Fp32;
  RaiseCause cause = RaiseCause::Overflow;
  std::string reason;  ///< For people to read.
};

/// What calibration found, in this load or when the plan was built.
struct CalibrationInfo {
  size_t sample_count = 0;
  std::vector<RaisedLayer> raised_layers;
  std::string accuracy_measure;   ///< How the loss was measured; empty if it was not.
  float accuracy_loss = 0;        ///< By that measure, on the calibration data.
  bool has_stale_scales = false;  ///< True once an INT8 engine is refitted.
};

namespace abi {

template <class Handle>
CalibrationInfo calibration_of(kiln_status (*get)(const Handle*, kiln_calibration_info*),
                               const Handle* handle) {
  kiln_calibration_info raw{};
  raw.struct_size = sizeof(raw);
  check(get(handle, &raw));
  CalibrationInfo info{
      raw.sample_count, {}, copy(raw.accuracy_measure), raw.accuracy_loss, raw.has_stale_scales != 0};
  for (const kiln_raised_layer& layer : std::span(raw.raised_layers, raw.raised_layer_count)) {
    info.raised_layers.push_back({copy(layer.name), static_cast<Precision>(layer.precision),
                                  static_cast<RaiseCause>(layer.cause), copy(layer.reason)});
  }
  return info;
}

}  // namespace abi
}  // namespace v1
}  // namespace kiln
