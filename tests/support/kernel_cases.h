// Small graphs with awkward sizes that together reach every kernel.
#pragma once

#include "graph/graph.h"

namespace kiln {

struct KernelCase {
  std::string name;
  Graph graph;
  Bindings bindings;
  std::vector<Tensor> inputs;
  /// Whether to try every tactic on it, rather than the likeliest few.
  bool exhaustive = false;
};

std::vector<std::string> kernel_case_names();
KernelCase make_kernel_case(const std::string& name);

}  // namespace kiln
