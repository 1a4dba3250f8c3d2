#pragma once

#include <functional>
#include <list>
#include <map>
#include <memory>
#include <mutex>

namespace kiln::train {

/// Keeps freed blocks for the next request of their size. It keeps no more than was ever in use at once, and
/// gives everything back before it reports that memory has run out. It must outlive its blocks.
class MemoryCache {
 public:
  using Block = std::shared_ptr<std::byte>;

  struct Usage {
    size_t in_use = 0;
    size_t cached = 0;
    size_t peak = 0;
  };

  explicit MemoryCache(std::function<Block(size_t)> source) : source_(std::move(source)) {}

  Block allocate(size_t bytes);
  Usage usage() const;
  /// Frees the oldest cached blocks, until at most this much is left.
  void shrink_to(size_t bytes);
  /// Frees the cached blocks, and starts the peak again.
  void trim();

 private:
  using Idle = std::list<std::pair<size_t, Block>>;

  Block take(size_t size);
  void put_back(size_t size, Block block);

  std::function<Block(size_t)> source_;
  mutable std::mutex mutex_;
  Idle idle_;  ///< The oldest first.
  std::multimap<size_t, Idle::iterator> by_size_;
  Usage usage_;
};

}  // namespace kiln::train
