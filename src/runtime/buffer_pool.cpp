#include "runtime/buffer_pool.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "core/error.h"

namespace kiln {
namespace {

size_t block_size_for(size_t bytes) { return std::bit_ceil(std::max<size_t>(bytes, 4096)); }

}  // namespace

void BufferPool::expect(size_t bytes) {
  const std::scoped_lock lock(mutex_);
  if (bytes > 0 && bytes <= kMostBytes) expected_.push_back(block_size_for(bytes));
}

BufferPool::Block BufferPool::find_or_make(size_t bytes, const Runner& runner) {
  const size_t size = block_size_for(bytes);
  const std::scoped_lock lock(mutex_);
  idle_.reserve(kMostBlocks);  // Giving back must not throw.
  for (const size_t expected : std::exchange(expected_, {})) {
    if (bytes_ + expected > kMostBytes / 4) continue;
    if (Block block = make(expected, runner); block.memory) idle_.push_back(std::move(block));
  }
  // The smallest that is large enough, and of those the last used.
  const auto fit = [&](const Block& block) { return block.size >= size ? block.size : SIZE_MAX; };
  const auto best = std::ranges::min_element(idle_.rbegin(), idle_.rend(), {}, fit);
  if (best == idle_.rend() || best->size < size) return make(size, runner);
  Block block = std::move(*best);
  idle_.erase(std::next(best).base());
  return block;
}

BufferPool::Block BufferPool::make(size_t size, const Runner& runner) {
  const auto is_full = [&] { return blocks_ == kMostBlocks || bytes_ + size > kMostBytes; };
  while (is_full() && !idle_.empty()) {
    bytes_ -= idle_.front().size;
    --blocks_;
    idle_.erase(idle_.begin());
  }
  if (is_full()) return {};
  try {
    Block block{runner.allocate_host(size), size};
    bytes_ += size;
    ++blocks_;
    return block;
  } catch (const Error& error) {
    if (error.code() != ErrorCode::OutOfMemory) throw;
    return {};
  }
}

Tensor BufferPool::take(DType dtype, const Extents& shape, const Runner& runner) {
  const auto count = static_cast<size_t>(element_count(shape));
  const bool is_pooled = count > 0 && count <= kMostBytes / size_of(dtype);
  Block block = is_pooled ? find_or_make(count * size_of(dtype), runner) : Block{};
  std::byte* const data = block.memory.get();
  if (!data) return {dtype, shape};
  const auto give_back = [weak = weak_from_this(), block](std::byte*) {
    const std::shared_ptr<BufferPool> pool = weak.lock();
    if (!pool) return;
    const std::scoped_lock lock(pool->mutex_);
    pool->idle_.push_back(block);
  };
  return {dtype, shape, data, std::shared_ptr<std::byte>(data, give_back)};
}

size_t BufferPool::bytes() const {
  const std::scoped_lock lock(mutex_);
  return bytes_;
}

}  // namespace kiln
