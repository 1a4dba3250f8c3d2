#pragma once

#include "backend/backend.h"
#include "backend/cuda/gpu.h"

namespace kiln::cuda {

std::unique_ptr<Executable> make_executable(const Gpu& gpu, const Target& target, Program program,
                                            const CompileOptions& options);

}  // namespace kiln::cuda
