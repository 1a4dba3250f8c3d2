#pragma once

#include "onnx/proto.h"
#include "onnx/weights.h"

namespace kiln::onnx {

/// Writes an edited model with its functions inlined, its external data inside, and nothing that the outputs do
/// not need. `computed` holds the initializers that `model` only names. Its metadata, and the declarations of
/// its inputs and outputs, are copied from `file`, which it was read from.
Bytes write_model(const ModelProto& model, const Weights& computed, const Bytes& file,
                  const ImportOptions& options);

}  // namespace kiln::onnx
