// What ImportOptions::quantization does to a model. docs/quantized-models.md has the rules.
#pragma once

#include "onnx/onnx.h"

namespace kiln::onnx {

/// A convolution or a matrix product with constant weights, in the main graph.
struct WeightedLayer {
  /// Each but the first is a reason to stay in floats. An int8 override moves only a stem or a head.
  enum Choice { Int8, Stem, Head, Override, Unsupported };

  std::string label;
  std::string op;  ///< ONNX's name.
  Choice choice = Int8;
  double multiply_adds = 0;  ///< With each dynamic size at its least.
};

struct QuantizationSurvey {
  /// The model has quantised operators of its own. It is left as it is, and the lists are empty.
  bool is_quantized = false;
  std::vector<WeightedLayer> layers;
  /// The float32 tensors whose ranges any overrides could need. Inputs and outputs of the model may be among
  /// them.
  std::vector<std::string> tensors;
};

/// Whether the model has quantised operators of its own.
bool is_quantized(const Bytes& model, const ImportOptions& options);

/// Throws Unsupported, saying what to do, if no layer would be INT8 and no override is the cause.
QuantizationSurvey survey_quantization(const Bytes& model, const ImportOptions& options,
                                       const LayerPrecisions& layers);

/// Fits the symmetric ranges of a TensorRT cache to the model. Those of tensors that cannot be negative start
/// at zero, and a missing one comes from the tensors that share its scale. Each layer that still lacks a range
/// gets an fp16 override, and a warning lists them. Throws InvalidArgument if that leaves no INT8 layer.
Quantization fit_cached_ranges(const Bytes& model, const ImportOptions& options, Quantization cached);

/// The model with the QuantizeLinear and DequantizeLinear nodes that the importer would add, as a
/// self-contained file of opset 13 or later.
Bytes export_quantized(const Bytes& model, const ImportOptions& options, const Quantization& quantization);

}  // namespace kiln::onnx
