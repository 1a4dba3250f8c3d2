#pragma once

#include "core/files.h"
#include "core/tensor.h"

namespace kiln {

/// Reads a NumPy .npy file or an ONNX TensorProto .pb file.
Tensor load_tensor(const Path& path);

}  // namespace kiln
