#pragma once

#include <ranges>

#include "backend/cuda/general.h"
#include "ops/scatter.h"
#include "support/kernel_cases.h"

namespace kiln::cuda {

/// A case's program, and for each step the kernels to try: specialised ones, and general ones.
struct LoweredCase {
  LoweredCase(const KernelCase& source, const Target& target, Precision precision)
      : program(schedule(optimize(source.graph, precision), source.bindings)) {
    Lowering lowering(program, target, {.precision = precision, .opt = source.bindings});
    Lowering ordered(program, target, {.precision = precision, .opt = source.bindings, .deterministic = true});
    for (size_t step = 0; step < program.steps.size(); ++step) {
      const bool rows_or_heads = !source.name.starts_with("conv") && !source.name.starts_with("matmul");
      const size_t wanted = source.exhaustive || rows_or_heads ? 100 : 1;
      std::vector<Kernel>& list = kernels.emplace_back(lowering.candidates(step, Sizes::Specialised, wanted));
      const bool scatters = program.steps[step].as<Scatter>() != nullptr;
      if (scatters) list.push_back(ordered.candidates(step, Sizes::Specialised, 1).front());
      if (source.bindings.empty()) continue;
      std::ranges::move(lowering.candidates(step, Sizes::General, 1), std::back_inserter(list));
      std::ranges::move(general_kernels(lowering, step, {}) | std::views::drop(1), std::back_inserter(list));
      if (scatters) list.push_back(ordered.candidates(step, Sizes::General, 1).front());
    }
  }

  Program program;
  std::vector<std::vector<Kernel>> kernels;
};

}  // namespace kiln::cuda
