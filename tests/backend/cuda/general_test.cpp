#include "backend/cuda/general.h"

#include <gtest/gtest.h>

#include <random>

#include "backend/cuda/reciprocal.h"
#include "ops/ops.h"

namespace kiln::cuda {
namespace {

TEST(Reciprocal, DividesEveryNumberExactly) {
  std::mt19937 engine(3);
  for (int trial = 0; trial < 20000; ++trial) {
    const auto size = static_cast<uint32_t>(trial < 3000 ? trial + 1 : (engine() >> (1 + trial % 24)) | 1);
    const auto [multiplier, shift] = Reciprocal::of(size);
    const uint32_t last_multiple = INT32_MAX / size * size;
    for (const uint32_t number : {0U, size - 1, size, last_multiple - 1, last_multiple, uint32_t{INT32_MAX}})
      ASSERT_EQ(uint64_t{number} * multiplier >> (31 + shift), number / size) << number << " / " << size;
  }
}

TEST(GeneralKernels, SmallAndLargeShapesGetDifferentOnes) {
  const Value x = ops::input(0, DType::F16, {Dim::symbol(0, "rows"), 512});
  const Value weights = ops::call(Fn::Exp, {ops::expand(ops::scalar(1, DType::F16), {512, 512})});
  const Program program = schedule({{{"x", x}}, {{"y", ops::matmul(x, weights)}}}, {512});
  for (const int architecture : {86, 90}) {
    Lowering lowering(program, Target::of(architecture), {.precision = Precision::Fp16, .opt = {512}});
    const std::vector<Kernel> kernels = general_kernels(lowering, 0, {});
    const auto cheapest = [&](int64_t rows) {
      return std::ranges::min(kernels, {}, [&](const Kernel& kernel) { return kernel.cost({rows}); });
    };
    EXPECT_GT(cheapest(8).blocks.evaluate({64}), cheapest(30000).blocks.evaluate({64}));
    EXPECT_LT(general_kernels(lowering, 0, {{512}}).size(), kernels.size());
    EXPECT_EQ(lowering.opt(), Bindings{512});
  }
}

}  // namespace
}  // namespace kiln::cuda
