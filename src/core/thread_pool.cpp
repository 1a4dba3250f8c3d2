#include "core/thread_pool.h"

#include <algorithm>
#include <array>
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
#include "core/share_out.h"

namespace kiln {
namespace {

/// More pieces than threads, so that a slow core does not hold up the rest.
constexpr int64_t kPiecesPerThread = 8;
/// A model's kernels follow each other closely, so a thread stays awake a little longer than it takes to wake.
constexpr std::chrono::microseconds kSpinTime{300};
/// After this much of that, it gives way to any other thread that wants its core.
constexpr std::chrono::microseconds kKeenTime{30};
constexpr size_t kCacheLine = 64;
constexpr int64_t kMostShares = 64;

thread_local int thread_limit = 0;
thread_local bool inside_loop = false;

/// Where threads wait for a condition on atomics. Ringing costs nothing unless one has gone to sleep.
class Bell {
 public:
  template <class Condition>
  void wait(const Condition& done) {
    if (spin(done)) return;
    std::unique_lock lock(mutex_);
    ++sleepers_;
    rung_.wait(lock, done);
    --sleepers_;
  }

  void ring() {
    if (sleepers_ == 0) return;
    // A sleeper holds the mutex from its last look at the condition until it sleeps.
    mutex_.lock();
    mutex_.unlock();
    rung_.notify_all();
  }

 private:
  template <class Condition>
  static bool spin(const Condition& done) {
    const auto start = std::chrono::steady_clock::now();
    while (!done()) {
      const auto waited = std::chrono::steady_clock::now() - start;
      if (waited > kSpinTime) return false;
      if (waited > kKeenTime) std::this_thread::yield();
#ifdef __x86_64__
      _mm_pause();
#endif
    }
    return true;
  }

  std::atomic<int> sleepers_{0};
  std::mutex mutex_;
  std::condition_variable rung_;
};

/// Each thread starts on its own share of the items, and then helps with the others'. So from one loop to the
/// next it tends to meet the same part of a tensor, which its cache still holds.
class Loop {
 public:
  Loop(const std::function<void(const NextItem&)>& work, int64_t count, int64_t threads)
      : work_(work), share_count_(std::min(threads, kMostShares)) {
    for (int64_t i = 0; i < share_count_; ++i) {
      shares_[i].next.store(count * i / share_count_, std::memory_order_relaxed);
      shares_[i].end = count * (i + 1) / share_count_;
    }
  }

  template <class BeforeItem>
  void work(int64_t seat, const BeforeItem& before_item) noexcept {
    const StandardFloatMode mode;
    const bool was_inside = std::exchange(inside_loop, true);
    int64_t emptied = 0;
    const auto next = [&]() -> std::optional<int64_t> {
      for (; emptied < share_count_ && !failed_; ++emptied) {
        Share& share = shares_[(seat + emptied) % share_count_];
        if (share.next >= share.end) continue;
        before_item();
        if (const int64_t item = share.next++; item < share.end) return item;
      }
      return std::nullopt;
    };
    try {
      before_item();
      work_(std::cref(next));
    } catch (...) {
      if (!failed_.exchange(true)) error = std::current_exception();
    }
    inside_loop = was_inside;
  }

  alignas(kCacheLine) std::atomic<int> workers{0};  ///< Those that have been offered the loop, and not left it.
  std::exception_ptr error;

 private:
  struct alignas(kCacheLine) Share {
    std::atomic<int64_t> next;
    int64_t end;
  };

  std::array<Share, kMostShares> shares_;
  const std::function<void(const NextItem&)>& work_;
  int64_t share_count_;
  std::atomic<bool> failed_{false};
};

/// Work is handed to each thread in a cache line of its own, so that none queues for a lock.
class Pool {
 public:
  /// Never destroyed: joining threads while a process exits or a library unloads can deadlock.
  static Pool& instance() {
    static Pool* const pool = new Pool();
    return *pool;
  }

  /// The caller works too, and waits only for workers that have joined, so a busy pool cannot stall it.
  void run(Loop& loop, int64_t vacancies) {
    loop.work(0, [&] {
      for (size_t i = 0; vacancies > 0 && i < workers_.size(); ++i) vacancies -= offer(loop, i);
    });
    for (size_t i = 0; loop.workers > 0 && i < workers_.size(); ++i) {
      if (workers_[i].change_task(&loop, nullptr)) --loop.workers;
    }
    left_.wait([&] { return loop.workers == 0; });
  }

 private:
  struct alignas(kCacheLine) Worker {
    /// Null if it is free, a loop that is on offer, or the worker itself if it is busy or has no thread.
    std::atomic<void*> task{nullptr};
    std::atomic<bool> started{false};
    Bell offered;

    bool change_task(void* from, void* to) { return task == from && task.compare_exchange_strong(from, to); }
  };

  Pool() : workers_(core_count() - 1) { os::pin_library(); }

  bool offer(Loop& loop, size_t number) {
    Worker& worker = workers_[number];
    if (!worker.change_task(nullptr, &loop)) return false;
    ++loop.workers;
    worker.offered.ring();
    try {
      if (!worker.started && !worker.started.exchange(true))
        std::thread([this, number] { serve(number); }).detach();
    } catch (const std::system_error&) {
      // The system allows no more threads; those that exist do the work.
      worker.task = &worker;
      --loop.workers;
    }
    return true;
  }

  [[noreturn]] void serve(size_t number) {
    Worker& worker = workers_[number];
    for (;;) {
      void* task = nullptr;
      worker.offered.wait([&] { return (task = worker.task) != nullptr; });
      if (!worker.change_task(task, &worker)) continue;
      Loop& loop = *static_cast<Loop*>(task);
      loop.work(static_cast<int64_t>(number) + 1, [] {});
      worker.task = nullptr;
      if (--loop.workers == 0) left_.ring();
    }
  }

  std::vector<Worker> workers_;
  Bell left_;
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

void share_out(int64_t count, int64_t grain, const std::function<void(const NextItem&)>& work) {
  if (count <= 0) return;
  const int64_t threads = std::min<int64_t>(thread_count(), (count - 1) / std::max<int64_t>(grain, 1) + 1);
  Loop loop(work, count, threads);
  if (threads == 1) {
    loop.work(0, [] {});
  } else {
    Pool::instance().run(loop, threads - 1);
  }
  if (loop.error) std::rethrow_exception(loop.error);
}

void parallel_for(int64_t count, int64_t grain, const std::function<void(int64_t, int64_t)>& body) {
  if (count <= 0) return;
  const int64_t threads = thread_count();
  const int64_t piece = threads == 1 ? count : std::max(grain, (count - 1) / (threads * kPiecesPerThread) + 1);
  const auto work = [&](const NextItem& next) {
    while (const auto number = next()) body(*number * piece, std::min((*number + 1) * piece, count));
  };
  share_out((count - 1) / piece + 1, 1, std::cref(work));
}

ThreadLimit::ThreadLimit(int threads) : previous_(std::exchange(thread_limit, threads)) {}

ThreadLimit::~ThreadLimit() { thread_limit = previous_; }

}  // namespace kiln
