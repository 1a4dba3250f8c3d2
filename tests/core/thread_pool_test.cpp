#include "core/thread_pool.h"

#include <atomic>
#include <filesystem>
#include <fstream>
#include <latch>
#include <thread>

#include "core/share_out.h"
#include "support/fails_with.h"

namespace kiln {
namespace {

void expect_covered_once(int64_t count, int64_t grain) {
  std::vector<std::atomic<int>> visits(count);
  parallel_for(count, grain, [&](int64_t begin, int64_t end) {
    EXPECT_TRUE(end - begin >= grain || end == count);
    for (int64_t i = begin; i < end; ++i) ++visits.at(i);
  });
  EXPECT_EQ(std::count(visits.begin(), visits.end(), 1), count);
}

TEST(ParallelFor, CoversEachItemOnce) {
  for (const int64_t count : {0, 1, 2, 17, 1000}) {
    for (const int64_t grain : {0, 1, 7, 5000}) expect_covered_once(count, grain);
  }
}

TEST(ParallelFor, ServesManyCallersAtOnce) {
  std::vector<std::jthread> callers;
  for (int i = 0; i < 4; ++i) {
    callers.emplace_back([] {
      for (int round = 0; round < 300; ++round) expect_covered_once(100, 1);
    });
  }
}

void expect_serial() {
  const std::thread::id caller = std::this_thread::get_id();
  EXPECT_EQ(thread_count(), 1);
  parallel_for(1000, 1, [&](int64_t, int64_t) { EXPECT_EQ(std::this_thread::get_id(), caller); });
}

TEST(ParallelFor, RunsNestedCallsSerially) {
  parallel_for(8, 1, [](int64_t, int64_t) { expect_serial(); });
}

TEST(ParallelFor, ObeysAThreadLimitWhileItLives) {
  {
    const ThreadLimit limit(1);
    expect_serial();
  }
  EXPECT_EQ(thread_count(), core_count());
}

TEST(ParallelFor, RethrowsAndStaysUsable) {
  const auto last_fails = [](int64_t, int64_t end) {
    if (end == 100) fail(ErrorCode::File, "the last piece");
  };
  EXPECT_THAT([&] { parallel_for(100, 1, last_fails); }, fails_with(ErrorCode::File, "the last piece"));
  EXPECT_EQ(thread_count(), core_count());
  expect_covered_once(100, 1);
}

TEST(ShareOut, GivesEachItemOnceAndSetsUpOnceForEachThread) {
  for (const int64_t count : {0, 1, 2, 17, 1000}) {
    for (const int64_t grain : {0, 1, 7, 5000}) {
      std::vector<std::atomic<int>> visits(count);
      std::atomic<int> calls = 0;
      share_out(count, grain, [&](const NextItem& next) {
        ++calls;
        while (const auto item = next()) ++visits.at(*item);
      });
      EXPECT_EQ(std::count(visits.begin(), visits.end(), 1), count);
      EXPECT_LE(calls, std::min<int64_t>(count, count <= grain ? 1 : core_count()));
    }
  }
}

constexpr char kOwnThreads[] = "/proc/self/task";

int threads_awake() {
  int count = 0;
  for (const auto& thread : std::filesystem::directory_iterator(kOwnThreads)) {
    std::string status;
    std::getline(std::ifstream(thread.path() / "stat"), status);
    count += status.find(") R ") != std::string::npos ? 1 : 0;
  }
  return count;
}

TEST(ParallelFor, LeavesEveryOtherThreadAsleep) {
  if (!std::filesystem::exists(kOwnThreads)) GTEST_SKIP() << "the system does not list threads";
  for (int round = 0; round < 3; ++round) {
    expect_covered_once(1000, 1);
    int quiet_looks = 0;
    for (int look = 0; look < 20000 && quiet_looks < 20; ++look) {
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
      quiet_looks = threads_awake() <= 1 ? quiet_looks + 1 : 0;
    }
    ASSERT_EQ(quiet_looks, 20);
  }
}

TEST(ParallelFor, WakesEveryWorker) {
  for (int round = 0; round < 20; ++round) {
    std::this_thread::sleep_for(std::chrono::microseconds(round * 50));
    std::latch everyone(core_count());
    parallel_for(core_count(), 1, [&](int64_t, int64_t) { everyone.arrive_and_wait(); });
    EXPECT_TRUE(everyone.try_wait());
  }
}

}  // namespace
}  // namespace kiln
