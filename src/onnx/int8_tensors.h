// Chooses the activations that are stored in 8 bits, given the layers that compute so.
#pragma once

#include "onnx/int8_layers.h"

namespace kiln::onnx {

struct ChosenTensors {
  /// The tensors of a group are joined by data movement, and share one scale.
  std::vector<std::vector<Name>> groups;
  /// By INT8 layer, the operand of a residual Add that is quantised because that layer makes it.
  std::unordered_map<const NodeProto*, Name> shortcuts;
  /// The nodes that read a quantised tensor as it was before rounding.
  std::unordered_set<const NodeProto*> float_readers;
};

ChosenTensors choose_tensors(const Dataflow& flow, const ChosenLayers& layers);

}  // namespace kiln::onnx
