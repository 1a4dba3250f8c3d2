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

size_t padded_bytes(const Buffer& buffer, const Bindings& bindings) {
  const auto bytes =
      static_cast<size_t>(element_count(Extents{buffer.elements.evaluate(bindings)})) * size_of(buffer.dtype);
  return (bytes + MemoryPlan::kAlignment - 1) / MemoryPlan::kAlignment * MemoryPlan::kAlignment;
}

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
    if (buffer.kind == Buffer::Constant || (buffer.kind != Buffer::Scratch && ports == Ports::Elsewhere))
      return;
    if (block.first < 0) block = {view.buffer, now, now, padded_bytes(buffer, bindings)};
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

size_t most_alive(const Program& program, const std::vector<Block>& blocks) {
  std::vector<size_t> made(last_step(program) + 1), freed(made.size());
  for (const Block& block : blocks) {
    made[block.first] += block.bytes;
    freed[block.last] += block.bytes;
  }
  size_t alive = 0, most = 0;
  for (size_t now = 0; now < made.size(); ++now) {
    most = std::max(most, alive += made[now]);
    alive -= freed[now];
  }
  return most;
}

}  // namespace

// Large buffers go first, and small ones fill the gaps that they leave.
MemoryPlan plan_memory(const Program& program, const Bindings& bindings, Ports ports) {
  std::vector<Block> blocks = blocks_of(program, bindings, ports);
  MemoryPlan plan;
  plan.offsets.resize(blocks.size());
  std::erase_if(blocks, [](const Block& block) { return block.bytes == 0; });
  std::ranges::stable_sort(blocks, std::greater{},
                           [](const Block& block) { return std::pair(block.bytes, -block.first); });
  Occupancy occupancy(last_step(program) + 1);
  for (const Block& block : blocks) {
    plan.bytes_without_reuse = checked_sum(plan.bytes_without_reuse, block.bytes);
    plan.offsets[block.buffer] = occupancy.take(block.first, block.last, block.bytes);
    plan.bytes = std::max(plan.bytes, plan.offsets[block.buffer] + block.bytes);
  }
  plan.bytes_alive = most_alive(program, blocks);
  return plan;
}

}  // namespace kiln
