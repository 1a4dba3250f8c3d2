#include "backend/cuda/tactic.h"

namespace kiln::cuda {

std::vector<Kernel> likeliest(const Task& task, const std::vector<std::vector<Tactic>>& families) {
  // A tactic that is expected to take this much longer than the best almost never wins.
  constexpr double kHopeless = 1.35;
  std::multimap<double, const Tactic*> chosen;
  for (const std::vector<Tactic>& family : families) {
    std::multimap<double, const Tactic*> ranked;
    for (const Tactic& tactic : family) ranked.emplace(tactic.cost(task.lowering.opt()), &tactic);
    while (ranked.size() > task.wanted) ranked.erase(std::prev(ranked.end()));
    chosen.merge(ranked);
  }
  std::vector<Kernel> kernels;
  kernels.reserve(chosen.size());
  for (const auto& [cost, tactic] : chosen) {
    const bool has_chance = kernels.size() + 1 < 2 * task.wanted && cost < kHopeless * chosen.begin()->first;
    if (task.wanted > 1 && kernels.size() >= task.wanted && !has_chance) break;
    kernels.push_back(tactic->make());
    kernels.back().cost = tactic->cost;
  }
  return kernels;
}

}  // namespace kiln::cuda
