#include <cmath>

#include "core/error.h"
#include "fuzz/targets.h"
#include "onnx/calibration_cache.h"

namespace kiln::fuzz {

void read_cache(std::string_view file) {
  for (const auto& [name, range] : onnx::parse_calibration_cache(file_of(file).text(), "input.cache")) {
    if (std::isfinite(range.high) && range.high > 0 && range.low == -range.high) continue;
    fail(ErrorCode::Internal, "'{}' got the range {} to {}", name, range.low, range.high);
  }
}

}  // namespace kiln::fuzz
