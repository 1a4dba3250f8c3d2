#pragma once

#include "backend/arena_sizing.h"
#include "backend/cuda/launch.h"

namespace kiln::cuda {

struct StepKernels {
  /// For each tuned shape; absent where the step has nothing to do, or the first one serves.
  std::vector<std::optional<LoadedKernel>> specialised;
  /// For every other shape; empty if the step's sizes are fixed.
  std::vector<LoadedKernel> general;
  std::optional<double> microseconds;  ///< At the first tuned shape.
};

struct Compiled {
  const Gpu& gpu;
  Program program;
  std::vector<Bindings> tuned;
  std::vector<StepKernels> kernels;
  std::vector<size_t> cuts;
  ArenaSizing sizing;
  int threads = 0;

  /// A specialised kernel wherever the step's own sizes are those of a tuned shape, and else the cheapest
  /// general one. The step must have work.
  const LoadedKernel& kernel_for(size_t step, const Bindings& bindings) const;
  /// For what a kernel left in the fault word.
  [[noreturn]] void throw_fault(int fault) const;
};

/// The GPU must be current.
std::unique_ptr<Runner> make_runner(const Compiled& compiled);

}  // namespace kiln::cuda
