#pragma once

#include <unordered_map>

#include "backend/backend.h"
#include "backend/cuda/cache.h"
#include "backend/cuda/kernel.h"
#include "backend/cuda/target.h"

namespace kiln::cuda {

/// Compiled kernels, by their source.
using Binaries = std::unordered_map<std::string, std::string>;

/// Compiles, in parallel, each source that the cache does not hold.
Binaries compile_all(const std::vector<const Kernel*>& kernels, const Target& target, const DiskCache& cache,
                     const Progress& progress);

}  // namespace kiln::cuda
