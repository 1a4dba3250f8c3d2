// Chooses the layers that compute in 8 bits.
#pragma once

#include "onnx/dataflow.h"
#include "onnx/quantization.h"

namespace kiln::onnx {

struct ChosenLayer : WeightedLayer {
  const NodeProto* node = nullptr;
  bool is_overridden = false;  ///< To a float precision, whether or not it could be INT8.
};

using ChosenLayers = std::vector<ChosenLayer>;

/// Whether any node, in a subgraph too, works on quantised tensors.
bool has_quantized_nodes(const GraphProto& graph);

/// Every weighted layer, in the order of the nodes.
ChosenLayers choose_layers(const Dataflow& flow, const LayerPrecisions& overrides);

/// Throws Unsupported if no layer is INT8, unless an override is why.
void require_int8_layer(const ChosenLayers& layers, std::string_view source);

}  // namespace kiln::onnx
