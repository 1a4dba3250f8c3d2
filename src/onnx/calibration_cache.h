// TensorRT's calibration caches.
#pragma once

#include <string_view>

#include "core/precision.h"

namespace kiln::onnx {

/// Each tensor's range, which is symmetric. Throws InvalidArgument, naming `source` and the line.
TensorRanges parse_calibration_cache(std::string_view text, std::string_view source);

}  // namespace kiln::onnx
