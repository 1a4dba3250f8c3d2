#pragma once

#include "graph/graph.h"

namespace kiln {

/// The roots' results, from `compute(node, its operands' results)`. Each result is dropped after its last use.
template <class Result, class Compute>
std::vector<Result> compute_in_order(const Values& roots, const Compute& compute) {
  const Values order = topological_order(roots);
  UseCounts uses;
  for (const Value& root : roots) ++uses[root];
  for (const Value& node : order) {
    for (const Value& input : node->inputs) ++uses[input];
  }

  std::unordered_map<Value, Result> alive;
  const auto consume = [&](const Values& values) {
    std::vector<Result> results;
    for (const Value& value : values) {
      results.push_back(alive.at(value));
      if (--uses[value] == 0) alive.erase(value);
    }
    return results;
  };
  for (const Value& node : order) alive.emplace(node, compute(node, consume(node->inputs)));
  return consume(roots);
}

}  // namespace kiln
