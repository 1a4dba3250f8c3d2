#include "core/thread_pool.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <system_error>
#include <thread>
#include <utility>
#include <vector>

#include "core/float_mode.h"
#include "core/os.h"

namespace kiln {
namespace {

/// More pieces than threads, so that a slow core does not hold up the rest.
constexpr int64_t kPiecesPerThread = 8;
/// A model's kernels follow each other closely, and waking a thread costs about this much.
constexpr std::chrono::microseconds kSpinTime{50};

thread_local int thread_limit = 0;
thread_local bool inside_loop = false;

template <class Condition>
void spin_briefly(const Condition& done) {
  const auto deadline = std::chrono::steady_clock::now() + kSpinTime;
  while (!done() && std::chrono::steady_clock::now() < deadline) {
  }
}

struct Loop {
  const std::function<void(int64_t, int64_t)>& body;
  int64_t count;
  int64_t piece;
  int vacancies = 0;  ///< How many more workers may join. Guarded by the pool's mutex.
  std::atomic<int> workers{0};
  std::atomic<int64_t> next{0};
  std::atomic<bool> failed{false};
  std::exception_ptr error;

  void work() noexcept {
    const StandardFloatMode mode;
    const bool was_inside = std::exchange(inside_loop, true);
    try {
      for (int64_t begin = next.fetch_add(piece); begin < count && !failed; begin = next.fetch_add(piece)) {
        body(begin, std::min(begin + piece, count));
      }
    } catch (...) {
      if (!failed.exchange(true)) error = std::current_exception();
    }
    inside_loop = was_inside;
  }
};

class Pool {
 public:
  /// Never destroyed: joining threads while a process exits or a library unloads can deadlock.
  static Pool& instance() {
    static Pool* const pool = new Pool();
    return *pool;
  }

  /// The caller works too, and waits only for workers that have joined, so a busy pool cannot stall it.
  void run(Loop& loop) {
    const int wanted = loop.vacancies;
    std::unique_lock lock(mutex_);
    start_workers(wanted);
    open_.push_back(&loop);
    has_work_ = true;
    lock.unlock();
    for (int i = 0; i < wanted; ++i) opened_.notify_one();

    loop.work();

    lock.lock();
    close(loop);
    lock.unlock();
    const auto finished = [&] { return loop.workers == 0; };
    spin_briefly(finished);
    lock.lock();
    left_.wait(lock, finished);
  }

 private:
  Pool() { os::pin_library(); }

  void start_workers(int wanted) {
    try {
      for (; started_ < wanted; ++started_) std::thread([this] { serve(); }).detach();
    } catch (const std::system_error&) {
      return;  // The system allows no more threads; those that exist do the work.
    }
  }

  void close(Loop& loop) {
    std::erase(open_, &loop);
    has_work_ = !open_.empty();
  }

  [[noreturn]] void serve() {
    const auto has_work = [&] { return has_work_.load(); };
    for (;;) {
      spin_briefly(has_work);
      std::unique_lock lock(mutex_);
      opened_.wait(lock, has_work);
      Loop& loop = *open_.front();
      ++loop.workers;
      if (--loop.vacancies == 0) close(loop);
      lock.unlock();

      loop.work();

      lock.lock();
      close(loop);
      if (--loop.workers == 0) left_.notify_all();
    }
  }

  std::mutex mutex_;
  std::condition_variable opened_;
  std::condition_variable left_;
  std::vector<Loop*> open_;
  std::atomic<bool> has_work_{false};
  int started_ = 0;
};

}  // namespace

int core_count() {
  static const int count = [] {
    const int allowed = os::allowed_cores();
    return allowed > 0 ? allowed : std::max(1, static_cast<int>(std::thread::hardware_concurrency()));
  }();
  return count;
}

int thread_count() {
  if (inside_loop) return 1;
  return thread_limit > 0 ? std::min(thread_limit, core_count()) : core_count();
}

void parallel_for(int64_t count, int64_t grain, const std::function<void(int64_t, int64_t)>& body) {
  if (count <= 0) return;
  const int64_t threads = thread_count();
  const int64_t share = threads == 1 ? count : (count - 1) / (threads * kPiecesPerThread) + 1;
  Loop loop{body, count, std::min(count, std::max(grain, share))};
  loop.vacancies = static_cast<int>(std::min(threads - 1, (count - 1) / loop.piece));
  if (loop.vacancies == 0) {
    loop.work();
  } else {
    Pool::instance().run(loop);
  }
  if (loop.error) std::rethrow_exception(loop.error);
}

ThreadLimit::ThreadLimit(int threads) : previous_(std::exchange(thread_limit, threads)) {}

ThreadLimit::~ThreadLimit() { thread_limit = previous_; }

}  // namespace kiln
