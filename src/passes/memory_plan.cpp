#include "passes/memory_plan.h"

#include <algorithm>

#include "core/error.h"

namespace kiln {
namespace {

struct Block {
  int buffer = 0;
  int first = -1;  // The steps that write it first and use it last.
  int last = -1;
  size_t bytes = 0;
  size_t offset = 0;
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

std::vector<Block> scratch_blocks(const Program& program, const Bindings& bindings) {
  std::vector<Block> blocks(program.buffers.size());
  int now = 0;
  const auto touch = [&](const View& view) {
    const Buffer& buffer = program.buffers[view.buffer];
    Block& block = blocks[view.buffer];
    if (buffer.kind != Buffer::Scratch) return;
    if (block.first < 0) block = {view.buffer, now, now, padded_bytes(buffer, bindings), 0};
    block.last = now;
  };
  for (const Step& step : program.steps) {
    std::ranges::for_each(step.inputs, touch);
    touch(step.output);
    ++now;
  }
  std::erase_if(blocks, [](const Block& block) { return block.bytes == 0; });
  return blocks;
}

// The lowest offset at which `block` clears all of `neighbours`.
size_t lowest_gap(const Block& block, std::vector<const Block*> neighbours) {
  std::ranges::sort(neighbours, {}, &Block::offset);
  size_t offset = 0;
  for (const Block* other : neighbours) {
    if (offset + block.bytes <= other->offset) break;
    offset = std::max(offset, other->offset + other->bytes);
  }
  return offset;
}

}  // namespace

MemoryPlan plan_memory(const Program& program, const Bindings& bindings, Ports ports) {
  MemoryPlan plan;
  plan.offsets.resize(program.buffers.size());
  for (size_t i = 0; i < program.buffers.size() && ports == Ports::InArena; ++i) {
    const Buffer& buffer = program.buffers[i];
    if (buffer.kind != Buffer::Input && buffer.kind != Buffer::Output) continue;
    plan.offsets[i] = plan.bytes;
    plan.bytes = checked_sum(plan.bytes, padded_bytes(buffer, bindings));
  }
  const size_t base = plan.bytes_without_reuse = plan.bytes;

  // Large buffers go first, and small ones fill the gaps that they leave.
  std::vector<Block> blocks = scratch_blocks(program, bindings);
  std::ranges::stable_sort(blocks, std::greater{}, &Block::bytes);
  std::vector<std::vector<const Block*>> alive(program.steps.size());
  for (Block& block : blocks) {
    std::vector<const Block*> neighbours = alive[block.first];
    for (int step = block.first + 1; step <= block.last; ++step) {
      std::ranges::copy_if(alive[step], std::back_inserter(neighbours),
                           [&](const Block* other) { return other->first == step; });
    }
    plan.bytes_without_reuse = checked_sum(plan.bytes_without_reuse, block.bytes);
    block.offset = lowest_gap(block, std::move(neighbours));
    for (int step = block.first; step <= block.last; ++step) alive[step].push_back(&block);
    plan.offsets[block.buffer] = base + block.offset;
    plan.bytes = std::max(plan.bytes, base + block.offset + block.bytes);
  }
  return plan;
}

}  // namespace kiln
