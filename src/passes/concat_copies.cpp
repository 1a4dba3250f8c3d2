// Chooses the concatenations that copy. One that does not is held in full from its first part on, which
// wastes memory if the other parts come much later, as with a skip connection.
#include <algorithm>
#include <numeric>

#include "core/error.h"
#include "ops/ops.h"
#include "passes/memory_plan.h"
#include "passes/schedule.h"

namespace kiln {
namespace {

constexpr size_t kLeastSaving = 64 << 10;  ///< Fewer bytes are not worth a kernel.
constexpr size_t kMostDoubted = 8;

/// A concatenation's parts, less the one that is made last.
struct EarlyParts {
  Values parts;
  double waste = 0;  ///< The bytes that wait for the last part, times the nodes for which they do.
};

size_t bytes_of(const Value& value, const Bindings& shape) {
  return static_cast<size_t>(element_count(evaluate(value.shape(), shape))) * size_of(value.dtype());
}

Values without_constants(const Graph& graph) {
  return topological_order(graph.output_values(), [](const Value& value) { return value->constant; });
}

/// The most wasteful are first.
std::vector<EarlyParts> early_parts(const Values& nodes, const Bindings& shape) {
  std::unordered_map<Value, size_t> made;  // For a view, when its source is.
  std::vector<EarlyParts> all;
  for (const Value& node : nodes) {
    const size_t when = is_view(node) && !node.input(0)->constant ? made.at(node.input(0)) : made.size();
    made.emplace(node, when);
    if (!node.as<Concat>()) continue;
    Values parts;
    std::ranges::copy_if(node->inputs, std::back_inserter(parts),
                         [](const Value& part) { return !part->constant && !part.as<Input>(); });
    if (parts.size() < 2) continue;
    std::ranges::stable_sort(parts, {}, [&](const Value& part) { return made.at(part); });
    parts.pop_back();
    size_t idle = bytes_of(node, shape);
    for (const Value& part : parts) idle -= bytes_of(part, shape);
    const double waste = static_cast<double>(idle) * static_cast<double>(when - made.at(parts[0]));
    if (idle >= kLeastSaving) all.push_back({std::move(parts), waste});
  }
  std::ranges::stable_sort(all, std::greater{}, &EarlyParts::waste);
  return all;
}

/// Each trial schedules the whole graph, so there are few: about twice the logarithm of the candidates.
class CopySearch {
 public:
  using Copied = std::span<const EarlyParts>;

  CopySearch(const Graph& graph, const Bindings& typical, const Bindings& shape, Ports ports)
      : graph_(graph), typical_(typical), shape_(shape), ports_(ports) {}

  Program program_with(Copied copied) const {
    std::unordered_set<Value> apart;
    for (const EarlyParts& early : copied) apart.insert(early.parts.begin(), early.parts.end());
    return schedule_with(graph_, typical_, apart);
  }

  /// Few of `candidates` that bring the arena down from `present` to `limit`, or as near as any were found to.
  std::vector<EarlyParts> choose(Copied candidates, size_t present, size_t limit) const {
    // One copy may gain nothing alone, as where two peaks are equal. Too many may make a new peak.
    size_t count = 0, least = present;
    for (size_t tried = 0; tried < candidates.size() && least > limit;) {
      tried = std::clamp<size_t>(2 * tried, 1, candidates.size());
      const size_t arena = arena_with(candidates.first(tried));
      if (arena + kLeastSaving > least) continue;
      count = tried;
      least = arena;
    }
    const auto is_too_few = [&](Copied copied) { return arena_with(copied) > std::max(limit, least); };
    for (size_t too_few = 0; count > too_few + 1;) {
      const size_t middle = std::midpoint(too_few, count);
      (is_too_few(candidates.first(middle)) ? too_few : count) = middle;
    }

    // The last is needed, but those just ahead of it may not be.
    std::vector<EarlyParts> chosen(candidates.begin(), candidates.begin() + static_cast<ptrdiff_t>(count));
    for (size_t back = 2; back <= std::min(count, kMostDoubted + 1); ++back) {
      std::vector<EarlyParts> fewer = chosen;
      fewer.erase(fewer.begin() + static_cast<ptrdiff_t>(count - back));
      if (!is_too_few(fewer)) chosen = std::move(fewer);
    }
    return chosen;
  }

 private:
  size_t arena_with(Copied copied) const { return plan_memory(program_with(copied), shape_, ports_).bytes; }

  const Graph& graph_;
  const Bindings& typical_;
  const Bindings& shape_;
  Ports ports_;
};

/// A program whose arena is nearer to the tensors that are alive, if that of `direct` is over a fifth more.
std::optional<Program> with_copies(const Graph& graph, const Bindings& typical, const ArenaUse& use,
                                   const Program& direct) {
  const Values nodes = without_constants(graph);
  if (std::ranges::none_of(nodes, [](const Value& node) { return node.as<Concat>() != nullptr; }))
    return std::nullopt;
  const Bindings* largest = &typical;
  size_t arena = plan_memory(direct, typical, use.ports).bytes;
  for (const Bindings& shape : use.shapes) {
    const size_t bytes = plan_memory(direct, shape, use.ports).bytes;
    if (bytes > arena) largest = &shape;
    arena = std::max(arena, bytes);
  }
  const size_t alive = bytes_alive(direct, *largest, use.ports), limit = alive + alive / 5;
  if (arena <= limit) return std::nullopt;
  const CopySearch search(graph, typical, *largest, use.ports);
  const std::vector<EarlyParts> copied = search.choose(early_parts(nodes, *largest), arena, limit);
  return copied.empty() ? std::nullopt : std::optional(search.program_with(copied));
}

}  // namespace

Program schedule(const Graph& graph, const Bindings& typical, const ArenaUse& use) {
  Program direct = schedule_with(graph, typical, {});
  try {
    if (std::optional<Program> program = with_copies(graph, typical, use, direct)) return std::move(*program);
  } catch (const Error& error) {
    // No memory can be planned for one of the shapes. The back end says why, if it has to run it.
    if (error.code() == ErrorCode::Internal) throw;
  }
  return direct;
}

}  // namespace kiln
