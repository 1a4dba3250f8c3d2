#include "passes/memory_plan.h"

#include <algorithm>

#include "core/error.h"
#include "passes/occupancy.h"

namespace kiln {
namespace {

struct Block {
  int buffer = 0;
  int first = -1;  // The steps that write it first and use it last.
  int last = -1;
  size_t bytes = 0;
};

size_t checked_sum(size_t a, size_t b) {
  if (a + b > INT64_MAX) fail(ErrorCode::OutOfMemory, "the model needs more memory than can be addressed");
  return a + b;
}

int last_step(const Program& program) { return std::max(static_cast<int>(program.steps.size()) - 1, 0); }

/// By buffer. One that is not in the arena has no bytes.
std::vector<Block> blocks_of(const Program& program, const Bindings& bindings, Ports ports) {
  std::vector<Block> blocks(program.buffers.size());
  const auto touch = [&](const View& view, int now) {
    const Buffer& buffer = program.buffers[view.buffer];
    Block& block = blocks[view.buffer];
    if (!is_in_arena(buffer, ports)) return;
    if (block.first < 0)
      block = {view.buffer, now, now, padded_bytes(buffer, buffer.elements.evaluate(bindings))};
    block.last = now;
  };
  for (const View& input : program.inputs) touch(input, 0);
  for (int now = 0; now < std::ssize(program.steps); ++now) {
    for (const View& input : program.steps[now].inputs) touch(input, now);
    touch(program.steps[now].output, now);
  }
  for (const View& output : program.outputs) touch(output, last_step(program));
  if (ports != Ports::InputsKept) return blocks;
  for (const View& input : program.inputs) touch(input, last_step(program));
  return blocks;
}

/// No placement of the blocks takes less.
size_t most_held(const std::vector<Block>& blocks, size_t steps) {
  std::vector<size_t> taken(steps), freed(steps);
  for (const Block& block : blocks) {
    taken[block.first] += block.bytes;
    freed[block.last] += block.bytes;
  }
  size_t held = 0, most = 0;
  for (size_t now = 0; now < steps; ++now) {
    most = std::max(most, held += taken[now]);
    held -= freed[now];
  }
  return most;
}

/// Gives each block in turn the lowest place that is free.
MemoryPlan place_in_turn(const std::vector<Block>& blocks, size_t buffers, size_t steps) {
  MemoryPlan plan{.offsets = std::vector<size_t>(buffers)};
  Occupancy occupancy(steps);
  for (const Block& block : blocks) {
    plan.bytes_without_reuse = checked_sum(plan.bytes_without_reuse, block.bytes);
    plan.offsets[block.buffer] = occupancy.take(block.first, block.last, block.bytes);
    plan.bytes = std::max(plan.bytes, plan.offsets[block.buffer] + block.bytes);
  }
  return plan;
}

}  // namespace

bool is_in_arena(const Buffer& buffer, Ports ports) {
  return buffer.kind == Buffer::Scratch || (buffer.kind != Buffer::Constant && ports != Ports::Elsewhere);
}

size_t padded_bytes(const Buffer& buffer, int64_t elements) {
  const auto bytes = static_cast<size_t>(element_count(Extents{elements})) * size_of(buffer.dtype);
  return (bytes + MemoryPlan::kAlignment - 1) / MemoryPlan::kAlignment * MemoryPlan::kAlignment;
}

// Large buffers go first, and small ones fill the gaps that they leave. While gaps still waste over a
// twentieth, the buffers that came to lie too high go first in another try.
MemoryPlan plan_memory(const Program& program, const Bindings& bindings, Ports ports) {
  constexpr int kMostRetries = 8;
  std::vector<Block> blocks = blocks_of(program, bindings, ports);
  const size_t buffers = blocks.size(), steps = last_step(program) + 1;
  std::erase_if(blocks, [](const Block& block) { return block.bytes == 0; });
  std::ranges::stable_sort(blocks, std::greater{},
                           [](const Block& block) { return std::pair(block.bytes, -block.first); });
  MemoryPlan best = place_in_turn(blocks, buffers, steps), latest = best;
  const size_t least = most_held(blocks, steps);
  for (int retry = 0; retry < kMostRetries && best.bytes > least + least / 20; ++retry) {
    std::ranges::stable_partition(
        blocks, [&](const Block& block) { return latest.offsets[block.buffer] + block.bytes > least; });
    latest = place_in_turn(blocks, buffers, steps);
    if (latest.bytes < best.bytes) best = latest;
  }
  return best;
}

}  // namespace kiln
