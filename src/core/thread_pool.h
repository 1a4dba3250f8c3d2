#pragma once

#include <cstdint>
#include <functional>

namespace kiln {

/// The cores this process may use.
int core_count();

/// How many threads a parallel_for called from here may use.
int thread_count();

/// Calls `body(begin, end)` on pieces of [0, count), each at least `grain` long but for the last, on the
/// process's one pool and on the calling thread. It may be called from many threads at once; a nested
/// call runs serially. The first exception is rethrown once every piece has ended.
void parallel_for(int64_t count, int64_t grain, const std::function<void(int64_t, int64_t)>& body);

/// While it lives, this thread's parallel_for calls use at most `threads` threads; 0 means every core.
class ThreadLimit {
 public:
  explicit ThreadLimit(int threads);
  ~ThreadLimit();
  ThreadLimit(const ThreadLimit&) = delete;
  ThreadLimit& operator=(const ThreadLimit&) = delete;

 private:
  int previous_;
};

}  // namespace kiln
