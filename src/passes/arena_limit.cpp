// Keeps an arena within a fifth more than the tensors that are alive at once, where it can. It is
// concatenations that exceed that, since the buffer of one is held in full while any part is alive.
#include "passes/arena_limit.h"

#include <algorithm>

#include "core/error.h"
#include "ops/ops.h"
#include "passes/memory_plan.h"
#include "passes/schedule.h"

namespace kiln {
namespace {

// Returns whether the arena is now within `limit` and within its own. Each round asks for a little less.
// One is not enough: an order may leave gaps, lower the limit, or leave another shape the largest.
bool tighten_order(Program& program, const Gauge& gauge, size_t limit) {
  constexpr int kMostRounds = 16;
  size_t arena = gauge.arena(program), most = arena;
  for (int round = 0; arena > std::min(limit, gauge.limit(program)); ++round) {
    if (round == kMostRounds) return false;
    most -= most / 32;
    std::optional<Program> other = with_tighter_order(program, gauge, most);
    if (!other) return false;
    if (const size_t bytes = gauge.arena(*other); bytes < arena) {
      program = std::move(*other);
      most = arena = bytes;
    }
  }
  return true;
}

// Another order goes first, because it adds no kernel.
void shrink(Program& program, const Graph& graph, const Bindings& typical, const Gauge& gauge) {
  const size_t limit = gauge.limit(program);
  if (gauge.arena(program) <= limit || tighten_order(program, gauge, limit)) return;
  std::optional<Program> copying = with_copies(graph, typical, gauge, limit);
  if (!copying) return;
  tighten_order(*copying, gauge, limit);
  if (gauge.arena(*copying) + kLeastSaving <= gauge.arena(program)) program = std::move(*copying);
}

}  // namespace

Gauge::Gauge(const Bindings& typical, ArenaUse use) : use_(std::move(use)) {
  if (std::ranges::count(use_.shapes, typical) == 0) use_.shapes.push_back(typical);
}

const Bindings& Gauge::largest_shape(const Program& program) const {
  return *std::ranges::max_element(
      use_.shapes, {}, [&](const Bindings& shape) { return plan_memory(program, shape, use_.ports).bytes; });
}

size_t Gauge::arena(const Program& program) const {
  size_t most = 0;
  for (const Bindings& shape : use_.shapes)
    most = std::max(most, plan_memory(program, shape, use_.ports).bytes);
  return most;
}

size_t Gauge::limit(const Program& program) const {
  size_t alive = 0;
  for (const Bindings& shape : use_.shapes) alive = std::max(alive, bytes_alive(program, shape, use_.ports));
  return alive + alive / 5;
}

Program schedule(const Graph& graph, const Bindings& typical, const ArenaUse& use) {
  Program program = schedule_with(graph, typical, {});
  if (std::ranges::none_of(scheduled_nodes(graph), &Value::as<Concat>)) return program;
  try {
    shrink(program, graph, typical, {typical, use});
  } catch (const Error& error) {
    // No memory can be planned for one of the shapes. The back end says why, if it has to run it.
    if (error.code() == ErrorCode::Internal) throw;
  }
  return program;
}

}  // namespace kiln
