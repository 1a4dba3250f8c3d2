#include "core/thread_pool.h"

#include <atomic>
#include <thread>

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

}  // namespace
}  // namespace kiln
