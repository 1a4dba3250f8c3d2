// Puts QuantizeLinear and DequantizeLinear nodes into a float model.
#pragma once

#include "onnx/importer.h"

namespace kiln::onnx {

/// `floats` is the model's own conversion. Each INT8 layer's weights go through a node that is Kiln's own, and
/// that gives their levels and scales.
void insert_qdq_nodes(ParsedModel& model, const ConvertedModel& floats, const Quantization& quantization,
                      std::string_view source);

bool is_weight_quantizer(const NodeProto& node);
/// That node's results, as recipes on `weights`.
Values quantized_weights(const NodeProto& node, const Value& weights);

}  // namespace kiln::onnx
