// Chooses the concatenations that copy. One that does not is held in full from its first part on, which
// wastes memory if the other parts come much later, as with a skip connection.
#include <algorithm>

#include "core/error.h"
#include "ops/ops.h"
#include "passes/memory_plan.h"
#include "passes/schedule.h"

namespace kiln {
namespace {

constexpr size_t kLeastSaving = 1 << 20;  ///< Fewer bytes are not worth a kernel.
constexpr size_t kMostTrials = 6;         ///< In each round. A trial schedules the whole graph.
constexpr int kMostRounds = 8;

/// A concatenation's parts, less the one that is made last.
struct EarlyParts {
  Values parts;
  size_t bytes = 0;
  size_t idle_bytes = 0;  ///< Of the concatenation, while it waits for the last part.
};

size_t bytes_of(const Value& value, const Bindings& typical) {
  return static_cast<size_t>(element_count(evaluate(value.shape(), typical))) * size_of(value.dtype());
}

/// The most wasteful are first.
std::vector<EarlyParts> early_parts(const Graph& graph, const Bindings& typical) {
  const Values nodes =
      topological_order(graph.output_values(), [](const Value& value) { return value->constant; });
  std::unordered_map<Value, size_t> made;  // For a view, when its source is.
  std::vector<EarlyParts> all;
  for (const Value& node : nodes) {
    const size_t when = is_view(node) && !node.input(0)->constant ? made.at(node.input(0)) : made.size();
    made.emplace(node, when);
    if (!node.as<Concat>()) continue;
    EarlyParts early;
    std::ranges::copy_if(node->inputs, std::back_inserter(early.parts),
                         [](const Value& part) { return !part->constant && !part.as<Input>(); });
    if (early.parts.empty()) continue;
    early.parts.erase(
        std::ranges::max_element(early.parts, {}, [&](const Value& part) { return made.at(part); }));
    for (const Value& part : early.parts) early.bytes += bytes_of(part, typical);
    early.idle_bytes = bytes_of(node, typical) - early.bytes;
    if (early.bytes != 0 && early.idle_bytes >= kLeastSaving) all.push_back(std::move(early));
  }
  std::ranges::stable_sort(all, std::greater{}, &EarlyParts::idle_bytes);
  return all;
}

struct Trial {
  std::unordered_set<Value> apart;
  Program program;
  size_t arena = 0;
};

size_t arena_of(const Program& program, const Bindings& typical) {
  return plan_memory(program, typical, Ports::InArena).bytes;
}

// Each round makes one more concatenation copy: the one that copies least of those that reach the limit,
// or else the one that comes nearest.
std::optional<Program> smaller(const Graph& graph, const Bindings& typical, const Program& direct) {
  std::vector<EarlyParts> candidates = early_parts(graph, typical);
  if (candidates.empty()) return std::nullopt;
  Trial best{.arena = arena_of(direct, typical)};
  const size_t alive = bytes_alive(direct, typical, Ports::InArena);
  const size_t limit = alive + alive / 5;
  for (int round = 0; round < kMostRounds && best.arena > limit; ++round) {
    std::optional<Trial> next;
    size_t chosen = 0;
    const auto rank = [&](const Trial& trial, size_t index) {
      return std::pair(std::max(trial.arena, limit), candidates[index].bytes);
    };
    for (size_t i = 0; i < std::min(candidates.size(), kMostTrials); ++i) {
      Trial trial{best.apart};
      trial.apart.insert(candidates[i].parts.begin(), candidates[i].parts.end());
      trial.program = schedule_with(graph, typical, trial.apart);
      trial.arena = arena_of(trial.program, typical);
      if (trial.arena + kLeastSaving > best.arena || (next && rank(trial, i) >= rank(*next, chosen))) continue;
      next = std::move(trial);
      chosen = i;
    }
    if (!next) break;
    best = std::move(*next);
    candidates.erase(candidates.begin() + static_cast<ptrdiff_t>(chosen));
  }
  return best.apart.empty() ? std::nullopt : std::optional(std::move(best.program));
}

}  // namespace

Program schedule(const Graph& graph, const Bindings& typical) {
  Program direct = schedule_with(graph, typical, {});
  try {
    if (std::optional<Program> program = smaller(graph, typical, direct)) return std::move(*program);
  } catch (const Error& error) {
    // No memory can be planned for the typical shape. The back end says why, if it has to run it.
    if (error.code() == ErrorCode::Internal) throw;
  }
  return direct;
}

}  // namespace kiln
