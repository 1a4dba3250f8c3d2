#pragma once

#include "onnx/importer.h"

namespace kiln::onnx {

/// Respells a model of an older opset in opset 13, the first with a scale for each channel. `converted` gives
/// its types and shapes. Throws Unsupported for a node that would not keep its meaning.
void upgrade_to_opset_13(ParsedModel& model, const ConvertedModel& converted);

}  // namespace kiln::onnx
