// The kernels that could run a program. Making them needs neither a GPU nor a compiler.
#pragma once

#include "backend/backend.h"
#include "backend/cuda/kernel.h"
#include "backend/cuda/target.h"

namespace kiln::cuda {

/// The rivals for one step at one shape, the cost model's favourite first.
struct Choice {
  std::vector<Kernel> candidates;  ///< None if the step needs no kernel of its own there.
  std::string key;                 ///< Choices with the same key have the same winner.
};

struct Proposal {
  Proposal(const Program& program, const Target& target, const CompileOptions& options, int level);

  std::vector<Bindings> shapes;                  ///< Those that get specialised kernels.
  std::vector<std::vector<Choice>> specialised;  ///< By shape, and then by step.
  std::vector<std::vector<Kernel>> general;      ///< By step; empty if the first shape's kernel serves all.
};

bool has_work(const Step& step, const Bindings& bindings);

}  // namespace kiln::cuda
