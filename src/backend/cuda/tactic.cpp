#include "backend/cuda/tactic.h"

namespace kiln::cuda {

std::vector<Kernel> likeliest(const Task& task, const std::vector<std::vector<Tactic>>& families) {
  // The cost model ranks well within a family, and less well between them.
  std::multimap<double, const Tactic*> chosen;
  for (const std::vector<Tactic>& family : families) {
    std::multimap<double, const Tactic*> ranked;
    for (const Tactic& tactic : family) ranked.emplace(tactic.cost(task.lowering.opt()), &tactic);
    while (ranked.size() > task.wanted) ranked.erase(std::prev(ranked.end()));
    chosen.merge(ranked);
  }
  std::vector<Kernel> kernels;
  kernels.reserve(chosen.size());
  for (const auto& [cycles, tactic] : chosen) {
    kernels.push_back(tactic->make());
    kernels.back().cost = tactic->cost;
  }
  return kernels;
}

}  // namespace kiln::cuda
