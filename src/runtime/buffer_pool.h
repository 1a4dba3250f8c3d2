#pragma once

#include <mutex>

#include "backend/backend.h"

namespace kiln {

/// Memory for the outputs of runs. A tensor's memory returns here when its last copy goes, on any thread,
/// and may outlive the pool. Past its limits, the pool hands out ordinary memory.
class BufferPool : public std::enable_shared_from_this<BufferPool> {
 public:
  static constexpr size_t kMostBytes = size_t{256} << 20;
  static constexpr size_t kMostBlocks = 256;

  /// Has the first take() set aside a block of this size, if the pool is then at most a quarter full. Pinning
  /// memory takes about a millisecond a megabyte, which a later and larger run would otherwise wait for.
  void expect(size_t bytes);
  /// `runner` supplies any new memory.
  Tensor take(DType dtype, const Extents& shape, const Runner& runner);
  /// Lent or idle.
  size_t bytes() const;

 private:
  struct Block {
    std::shared_ptr<std::byte> memory;
    size_t size = 0;
  };

  Block find_or_make(size_t bytes, const Runner& runner);
  /// Empty past the limits, or if memory has run out. The mutex must be held.
  Block make(size_t size, const Runner& runner);

  mutable std::mutex mutex_;
  std::vector<Block> idle_;  ///< The longest idle is first.
  std::vector<size_t> expected_;
  size_t bytes_ = 0;
  size_t blocks_ = 0;
};

}  // namespace kiln
