#include <gmock/gmock.h>

#include <iterator>
#include <sstream>
#include <thread>

#include "support/fails_with.h"
#include "train/operation.h"
#include "train/printing.h"
#include "train/small_network.h"
#include "train/tape.h"

namespace kiln::train {
namespace {

using ::testing::ElementsAre;

Variable sum_of(const Variable& x) { return call("sum", {x}, {0}); }
Variable squares_of(const Variable& x) { return sum_of(call("mul", {x, x})); }

template <class Action>
void expect_refusal(const Action& action, const std::string& text) {
  EXPECT_THAT(action, refused(text));
}

TEST(Variable, GradientsAddUpUntilTheyAreCleared) {
  const Variable x = leaf_of({2}, {1, 2});
  backward(squares_of(x));
  backward(sum_of(call("mul", {x, x.detached()})));
  EXPECT_THAT(numbers_in(x.grad()), ElementsAre(3, 6));
  x.set_grad({});
  EXPECT_FALSE(x.grad());
}

TEST(Variable, AnAssignmentDoesNotDisturbWhatWasComputed) {
  const Variable x = leaf_of({2}, {1, 2});
  const Variable view = call("flip", {x}, {0}), loss = squares_of(x);
  x.assign(filled(cpu_site(), DType::I64, {2}, 9));
  backward(loss);
  EXPECT_THAT(numbers_in(view), ElementsAre(2, 1));
  EXPECT_THAT(numbers_in(x.grad()), ElementsAre(2, 4));
  EXPECT_EQ(x.dtype(), DType::F32);
}

TEST(Variable, HistoryIsFreedUnlessItIsKept) {
  const Variable x = leaf_of({2}, {1, 2}), unused = leaf_of({}, {1});
  const Variable middle = call("mul", {x}, {}, {3}), loss = squares_of(middle);
  const Variables found = gradients(loss, {middle, unused, x}, {}, true);
  EXPECT_THAT(numbers_in(found[0]), ElementsAre(6, 12));
  EXPECT_FALSE(found[1]);
  EXPECT_THAT(numbers_in(found[2]), ElementsAre(18, 36));
  EXPECT_FALSE(x.grad());
  backward(loss);
  expect_refusal([&] { backward(loss); }, "an earlier gradient freed");
}

TEST(Variable, ARunningTotalOfLossesKeepsNoMemory) {
  const Variable x = leaf_of({1000}, std::vector<double>(1000, 1));
  Variable total = filled(cpu_site(), DType::F32, {}, 0);
  size_t settled = 0;
  for (int step = 0; step < 50; ++step) {
    const Variable loss = squares_of(call("exp", {x}));
    backward(loss);
    total = call("add", {total, loss});
    if (step == 3) settled = cpu_site().memory.usage().in_use;
    EXPECT_LE(cpu_site().memory.usage().in_use, step < 3 ? SIZE_MAX : settled);
  }
}

TEST(Variable, ALongHistoryNeedsNoDeepStack) {
  const Variable x = leaf_of({}, {1});
  const auto chain = [&] {
    Variable y = x;
    for (int i = 0; i < 20000; ++i) y = call("neg", {y});
    return y;
  };
  chain();
  backward(chain());
  EXPECT_THAT(numbers_in(x.grad()), ElementsAre(1));
}

TEST(Variable, MixingDevicesNamesBoth) {
  Site other({cpu::open_device(), {DeviceKind::Cuda, 1}}, cpu::open_workshop());
  const Variable x = leaf_of({2}, {1, 2}), there = transfer(x, other);
  expect_refusal([&] { call("add", {x, there}); }, "float32 [2] on cpu and float32 [2] on cuda:1");
  backward(squares_of(there));
  EXPECT_EQ(&x.grad().site(), &cpu_site());
  EXPECT_THAT(numbers_in(x.grad()), ElementsAre(2, 4));
}

TEST(Variable, TheAnomalyModeNamesTheFirstNan) {
  const Variable x = leaf_of({2}, {0, -1});
  modes().anomalies = true;
  expect_refusal([&] { call("exp", {call("log", {x})}); }, "log of float32 [2] gave NaN");
  const Variable loss = sum_of(call("mul", {call("sqrt", {call("abs", {x})})}, {}, {0}));
  expect_refusal([&] { backward(loss); }, "the gradient of sqrt gave NaN");
  modes().anomalies = false;
}

TEST(Variable, MistakesAreNamed) {
  const Variable x = leaf_of({2, 3}, {1, 2, 3, 4, 5, 6}), labels = filled(cpu_site(), DType::I64, {2}, 3);
  expect_refusal([&] { call("matmul", {x, x}); }, "matmul of float32 [2, 3], float32 [2, 3]");
  expect_refusal([&] { call("reshape", {x}, {4, -1}); }, "6 elements do not make the shape [4, -1]");
  expect_refusal([&] { call("sum", {x}, {0, 2}); }, "no axis 2");
  expect_refusal([&] { call("take", {x, labels}, {1}); }, "out of range");
  const Variable padding = filled(cpu_site(), DType::I64, {2, 1}, -1);
  EXPECT_THAT(numbers_in(call("take", {x, padding}, {0})), ElementsAre(4, 5, 6, 4, 5, 6));
  expect_refusal([&] { call("embedding", {x, padding}); }, "an index is not from 0 to 1");
  expect_refusal([&] { call("gather", {x, padding}, {1}); }, "an index is not from 0 to 2");
  expect_refusal([&] { call("cross_entropy", {x, labels}, {0, -100}, {0}); }, "a class is not from 0 to 2");
  expect_refusal([&] { call("mse", {x, labels}, {0}); }, "the target must have the shape [2, 3]");
  expect_refusal([&] { call("frobnicate", {x}); }, "no function 'frobnicate'");
  expect_refusal([&] { backward(x); }, "needs one number");
  expect_refusal([&] { backward(sum_of(x.detached())); }, "has no gradient");
  expect_refusal([&] { labels.set_requires_grad(true); }, "only floats");
  expect_refusal([&] { sum_of(x).assign(sum_of(x)); }, "an operation computed");
}

TEST(Variable, AnyArgumentsGiveAResultOrAClearError) {
  std::mt19937 random(11);
  const auto pick = [&]<class T>(std::initializer_list<T> choices) {
    return choices.begin()[random() % choices.size()];
  };
  std::istringstream words(
      "add pow div clamp cast where sum max argmin std prod cumsum softmax reshape expand permute flatten "
      "stack "
      "concat slice select pad take gather embedding flip squeeze matmul linear conv conv_transpose max_pool "
      "average_pool adaptive_average_pool upsample_nearest upsample_linear layer_norm cross_entropy dice "
      "bce_with_logits one_hot dropout relu neg");
  const std::vector<std::string> names(std::istream_iterator<std::string>(words), {});
  int succeeded = 0;
  for (int trial = 0; trial < 20000; ++trial) {
    const std::string& name = names[random() % names.size()];
    Variables operands(pick({1, 1, 1, 2, 2, 3}));
    const int rank = pick({0, 1, 2, 3, 3});
    for (Variable& operand : operands) {
      Extents shape(pick({rank, rank, rank, 1}));
      for (int64_t& size : shape) size = pick({0, 1, 2, 2, 2, 2, 2, 2});
      operand = filled(
          cpu_site(),
          pick({DType::F32, DType::F32, DType::F32, DType::F16, DType::I64, DType::U8, DType::Bool}), shape, 1);
      operand.set_requires_grad(is_float(operand.dtype()));
    }
    Extents integers(pick({0, 1, 1, 2, 3, 4, 5}));
    for (int64_t& value : integers)
      value = pick({int64_t{0}, int64_t{0}, int64_t{1}, int64_t{1}, int64_t{1}, int64_t{2}, int64_t{-1},
                    INT64_MIN, INT64_MAX});
    try {
      const Variable result = call(name, operands, integers,
                                   std::vector(pick({0, 1, 2}), pick({0.0, 0.5, 2.0, -1.0, double{NAN}})));
      if (element_count(result.shape()) > 1000) continue;
      if (result.requires_grad()) backward(sum_of(result));
      ++succeeded;
    } catch (const Error& error) {
      EXPECT_NE(error.code(), ErrorCode::Internal) << error.what();
    }
  }
  EXPECT_GT(succeeded, 2000);
}

TEST(Variable, ManyThreadsShareOneNetwork) {
  const SmallNetwork network;
  for (const auto& layer : network.layers) layer->set_training(false);
  const auto slope = [&] {
    return numbers_in(gradients(network.loss(network.batch(3))[0], network.parameters)[0]);
  };
  const std::vector<double> expected = slope();
  std::array<std::jthread, 4> threads;
  for (std::jthread& thread : threads) thread = std::jthread([&] { EXPECT_EQ(slope(), expected); });
}

TEST(Variable, RandomNumbersFollowTheSeed) {
  const auto draw = [](uint64_t seed) {
    set_random_state({seed});
    return normal(cpu_site(), DType::F32, {20000}, 3, 2);
  };
  EXPECT_EQ(numbers_in(draw(1)), numbers_in(draw(1)));
  EXPECT_NE(numbers_in(draw(1)), numbers_in(draw(2)));
  EXPECT_NEAR(numbers_in(call("mean", {draw(1)}, {0}))[0], 3, 0.05);
  EXPECT_NEAR(numbers_in(call("std", {draw(1)}, {0}))[0], 2, 0.05);
  const std::vector<double> kept =
      numbers_in(call("dropout", {filled(cpu_site(), DType::F32, {20000}, 3)}, {}, {0.25}));
  EXPECT_NEAR(std::ranges::count(kept, 0), 5000, 200);
  EXPECT_EQ(std::ranges::count(kept, 0) + std::ranges::count(kept, 4), 20000);
}

TEST(Variable, PrintingShowsTheEndsOfLargeTensors) {
  EXPECT_EQ(printed(leaf_of({2, 2}, {1, 0.5, -3, 1e-7})),
            "float32 [2, 2] on cpu, requires a gradient\n[[1, 0.5],\n [-3, 1e-07]]");
  EXPECT_EQ(printed(filled(cpu_site(), DType::I64, {2000}, 7)), "int64 [2000] on cpu\n[7, 7, 7, ..., 7, 7, 7]");
}

TEST(MemoryCache, ReusesBlocksAndKeepsNoMoreThanItsPeak) {
  int allocations = 0;
  MemoryCache cache([&](size_t bytes) { return ++allocations, allocate_aligned(bytes); });
  for (size_t bytes = 4000; bytes <= 4096; ++bytes) cache.allocate(bytes);
  EXPECT_EQ(allocations, 1);
  for (size_t bytes = 1; bytes < 1 << 20; bytes += bytes / 10 + 1) {
    cache.allocate(bytes);
    EXPECT_LE(cache.usage().cached, cache.usage().peak);
  }
  cache.trim();
  EXPECT_EQ(cache.usage().cached + cache.usage().in_use, 0);
}

}  // namespace
}  // namespace kiln::train
