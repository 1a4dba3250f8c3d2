#pragma once

#include <string>

namespace kiln::cuda {

/// Such as "580.65.06 (CUDA 13.0)", or "CUDA 13.0" without NVML. The driver must have loaded.
std::string driver_release();

}  // namespace kiln::cuda
