#pragma once

#include "onnx/onnx.h"

namespace kiln::train {

/// As kiln_onnx_layer_options.
struct OnnxCut {
  std::vector<std::string> outputs;
  bool without_head = false;
};

/// An ONNX model as primitives, with what training must know of its tensors.
struct OnnxSource {
  struct Weight {
    Value leaf;  ///< A named Constant.
    bool is_parameter = true;
  };

  /// Throws Unsupported for a model that cannot be trained.
  static OnnxSource read(const Bytes& file, const onnx::ImportOptions& options, const OnnxCut& cut);

  Graph graph;                  ///< It has no pauses, and its symbols are inputs' axes, named by identifiers.
  std::vector<Weight> weights;  ///< In the order of their first use.
  /// For each BatchNorm whose statistics are its own, the batch's share in the new ones.
  std::unordered_map<Value, double> momenta;
};

}  // namespace kiln::train
