#include "train/memory_cache.h"

#include <bit>

#include "core/error.h"

namespace kiln::train {
namespace {

/// Eight sizes between each power of two and the next, so that nearby shapes share blocks.
size_t block_size(size_t bytes) {
  const size_t step = std::max<size_t>(std::bit_floor(bytes) / 8, 256);
  return (std::max<size_t>(bytes, 1) + step - 1) / step * step;
}

}  // namespace

MemoryCache::Block MemoryCache::allocate(size_t bytes) {
  const size_t size = block_size(bytes);
  Block block = take(size);
  if (!block) {
    try {
      block = source_(size);
    } catch (const Error& error) {
      if (error.code() != ErrorCode::OutOfMemory) throw;
      shrink_to(0);
      block = source_(size);
    }
  }
  {
    const std::scoped_lock lock(mutex_);
    usage_.in_use += size;
    usage_.peak = std::max(usage_.peak, usage_.in_use);
  }
  std::byte* const data = block.get();
  return {data,
          [this, size, block = std::move(block)](std::byte*) mutable { put_back(size, std::move(block)); }};
}

MemoryCache::Block MemoryCache::take(size_t size) {
  const std::scoped_lock lock(mutex_);
  auto [first, last] = by_size_.equal_range(size);
  if (first == last) return {};
  // The latest is the likeliest to be in a processor's cache.
  const Idle::iterator entry = (--last)->second;
  Block block = std::move(entry->second);
  idle_.erase(entry);
  by_size_.erase(last);
  usage_.cached -= size;
  return block;
}

void MemoryCache::put_back(size_t size, Block block) {
  size_t limit = 0;
  {
    const std::scoped_lock lock(mutex_);
    by_size_.emplace(size, idle_.emplace(idle_.end(), size, std::move(block)));
    usage_.in_use -= size;
    usage_.cached += size;
    limit = usage_.peak;
  }
  shrink_to(limit);
}

void MemoryCache::shrink_to(size_t bytes) {
  Idle dropped;
  const std::scoped_lock lock(mutex_);
  while (usage_.cached > bytes) {
    by_size_.erase(by_size_.lower_bound(idle_.front().first));
    usage_.cached -= idle_.front().first;
    dropped.splice(dropped.end(), idle_, idle_.begin());
  }
}

MemoryCache::Usage MemoryCache::usage() const {
  const std::scoped_lock lock(mutex_);
  return usage_;
}

void MemoryCache::trim() {
  shrink_to(0);
  const std::scoped_lock lock(mutex_);
  usage_.peak = usage_.in_use;
}

}  // namespace kiln::train
