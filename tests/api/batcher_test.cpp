#include <cstdlib>

#include "fixtures.h"

namespace kiln::testing {
namespace {

using ::testing::ElementsAre;

constexpr std::chrono::hours kNever{1};

Engine on_cpu(const std::string& model) {
  return Engine::load_bytes(std::as_bytes(std::span(model)), {.device = {DeviceKind::Cpu}});
}

Tensor row(float first) { return Tensor::copy(std::vector{first, first + 1, first + 2}, {1, 3}); }

TEST(Batcher, FuturesOutliveTheBatcherTheEngineAndTheInputs) {
  auto future = Batcher(on_cpu(sum_and_difference_model()), {.max_batch_size = 1})
                    .submit({{"b", Tensor::copy(std::vector{1.f, 1.f, 1.f}, {3})}, {"a", row(5)}});
  const std::vector<Tensor> outputs = future.get();
  EXPECT_THAT(values_of<float>(outputs[0]), ElementsAre(6, 7, 8));
  EXPECT_THAT(values_of<float>(outputs[1]), ElementsAre(4, 5, 6));
}

TEST(Batcher, BatchesCancelsAndFillsUp) {
  const Batcher batcher(load_scaled_softmax(), {.max_batch_size = 8, .max_delay = kNever, .capacity = 3});
  uint64_t id = 0;
  auto first = batcher.submit({row(0)});
  auto dropped = batcher.submit({row(1)}, &id);
  auto last = batcher.submit({row(-2)});
  EXPECT_THAT([&] { batcher.submit({row(0)}); }, fails_with(ErrorCode::QueueFull, "3 waiting"));
  EXPECT_THAT([&] { batcher.submit({}); }, fails_with(ErrorCode::InvalidArgument, "input 'x'"));
  EXPECT_TRUE(batcher.cancel(id));
  const auto cancelled = dropped.share();
  EXPECT_THAT([&] { cancelled.get(); }, fails_with(ErrorCode::Cancelled, "cancelled"));

  batcher.flush();
  EXPECT_THAT(values_of<float>(first.get()[0]), is_softmax_of(0, 2, 6));
  EXPECT_THAT(values_of<float>(last.get()[0]), is_softmax_of(-2, -2, 0));
  EXPECT_EQ(batcher.counters().requests, 3);
  EXPECT_EQ(batcher.counters().runs, 1);
}

TEST(Batcher, SaysWhyAModelCannotBeBatched) {
  const Engine engine = on_cpu(sum_and_difference_model());
  EXPECT_THAT([&] { const Batcher batcher(engine, {.max_batch_size = 2}); },
              fails_with(ErrorCode::InvalidArgument, "input 'b' has shape [3]"));
}

TEST(Batcher, TheCAbiRefusesNulls) {
  const Engine engine = load_scaled_softmax();
  kiln_batcher* batcher = nullptr;
  EXPECT_EQ(kiln_batcher_create(nullptr, nullptr, &batcher), KILN_ERROR_INVALID_ARGUMENT);
  ASSERT_EQ(kiln_batcher_create(engine.native_handle(), nullptr, &batcher), KILN_OK);
  EXPECT_EQ(kiln_batcher_submit(batcher, nullptr, 0, nullptr, nullptr, nullptr), KILN_ERROR_INVALID_ARGUMENT);
  EXPECT_EQ(kiln_batcher_get_counters(batcher, nullptr), KILN_ERROR_INVALID_ARGUMENT);
  EXPECT_EQ(kiln_batcher_cancel(nullptr, 1, nullptr), KILN_ERROR_INVALID_ARGUMENT);
  EXPECT_EQ(kiln_batcher_cancel(batcher, 1, nullptr), KILN_OK);
  EXPECT_EQ(kiln_batcher_flush(nullptr), KILN_ERROR_INVALID_ARGUMENT);
  kiln_batcher_release(batcher);
  kiln_batcher_release(nullptr);
}

TEST(BatcherDeathTest, AProcessMayExitWithRequestsPending) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto leave = [] {
    static const Batcher batcher(load_scaled_softmax(), {.max_batch_size = 3, .max_delay = kNever});
    for (int i = 0; i < 50; ++i) batcher.submit({row(1)});
    std::exit(5);
  };
  EXPECT_EXIT(leave(), ::testing::ExitedWithCode(5), "");
}

}  // namespace
}  // namespace kiln::testing
