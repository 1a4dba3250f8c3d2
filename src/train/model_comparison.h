#pragma once

#include "core/files.h"
#include "core/tensor.h"

namespace kiln::train {

/// An input of another shape. Floats are made up. Other elements, which may be indices, repeat the example's.
Tensor input_like(const Tensor& example, const Extents& shape);

/// Runs two ONNX models on the CPU. False if `model` fails or is further from `reference` than rounding
/// explains. Throws if `reference` fails.
bool gives_same_results(const Bytes& model, const Bytes& reference, const std::vector<Tensor>& inputs);

}  // namespace kiln::train
