#pragma once

#include "backend/backend.h"
#include "backend/cuda/runner.h"

namespace kiln::cuda {

/// Takes its kernels from one of the options' packs if it can, and otherwise builds them.
/// Chooses and loads the kernels. The pack is what a plan keeps of them.
std::pair<Compiled, KernelPack> compile_program(const Gpu& gpu, Program program, const CompileOptions& options);

std::unique_ptr<Executable> make_executable(const Gpu& gpu, Program program, const CompileOptions& options);

}  // namespace kiln::cuda
