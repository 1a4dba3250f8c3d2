#pragma once

#include "backend/backend.h"
#include "backend/cpu/simd.h"

namespace kiln::cpu {

/// The CPU with a given instruction set, rather than the best that it has.
std::unique_ptr<Device> open_device(const Simd& simd);

}  // namespace kiln::cpu
