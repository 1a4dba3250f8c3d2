// Families of kernels that a cost model ranks before any of them is written.
#pragma once

#include "backend/cuda/lower.h"

namespace kiln::cuda {

/// A kernel that is not yet written.
struct Tactic {
  Cost cost;
  std::function<Kernel()> make;
};

/// A tactic for each tile that a family of kernels can fit to its step.
template <class Family, class Tiles>
std::vector<Tactic> tactics_of(Family family, const Tiles& tiles) {
  const auto shared = std::make_shared<const Family>(std::move(family));
  std::vector<Tactic> tactics;
  for (const auto& listed : tiles) {
    if (const auto tile = shared->fitted(listed)) {
      tactics.push_back({shared->cost(*tile), [shared, tile] { return shared->make(*tile); }});
    }
  }
  return tactics;
}

/// Writes the cheapest few, in order. Where only one is wanted, each family gives one.
std::vector<Kernel> likeliest(const Task& task, const std::vector<std::vector<Tactic>>& families);

}  // namespace kiln::cuda
