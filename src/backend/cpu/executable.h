#pragma once

#include "backend/backend.h"
#include "backend/cpu/simd.h"

namespace kiln::cpu {

/// Chooses each step's kernel, and computes and packs the constants.
std::unique_ptr<Executable> make_executable(Program program, const CompileOptions& options, const Simd& simd);

}  // namespace kiln::cpu
