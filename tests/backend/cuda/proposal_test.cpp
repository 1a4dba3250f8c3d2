// What can be checked with neither a GPU nor a compiler.
#include <gtest/gtest.h>

#include "backend/cuda/cache.h"
#include "backend/cuda/pack.h"
#include "ops/ops.h"

namespace kiln::cuda {
namespace {

/// A padded 3x3 convolution of images whose height is at least `lowest`.
Proposal convolution(int64_t padding, int64_t lowest, int64_t filters = 64) {
  const Value x = ops::input(0, DType::F32, {1, 64, Dim::symbol(0, "height", lowest), 32});
  const Value weights = ops::expand(ops::scalar(1, DType::F32), {filters, 64, 3, 3});
  const WindowAxis axis{.size = 3, .pad_before = padding, .pad_after = padding};
  const Graph graph{{{"x", x}}, {{"y", ops::conv(x, ops::call(Fn::Exp, {weights}), {axis, axis}, 1)}}};
  const CompileOptions options{.precision = Precision::Tf32, .opt = {512}};
  return {schedule(graph, options.opt), Target::of(90), options, 1};
}

bool offers_tensor_maps(const Proposal& proposal) {
  return std::ranges::any_of(proposal.general,
                             [](const auto& kernels) { return !kernels.empty() && !kernels[0].maps.empty(); });
}

TEST(Proposal, NoTensorMapDescribesAnImageThatMayBeEmpty) {
  EXPECT_TRUE(offers_tensor_maps(convolution(2, 1)));
  EXPECT_TRUE(offers_tensor_maps(convolution(1, 0)));
  EXPECT_FALSE(offers_tensor_maps(convolution(2, 0)));
}

TEST(Proposal, EachLayerHasItsOwnPrecision) {
  const Value weights = ops::call(Fn::Exp, {ops::expand(ops::scalar(1, DType::F32), {64, 64})});
  Graph graph{{{"x", ops::input(0, DType::F32, {8, 64})}}};
  Value x = graph.inputs[0].value;
  for (const char* name : {"first", "exact/1", "rounded", "last"}) (x = ops::matmul(x, weights))->label = name;
  graph.outputs.push_back({"y", x});
  const CompileOptions options{.precision = Precision::Fp16,
                               .layer_precisions = {{"exact*", Precision::Fp32}, {"rounded", Precision::Tf32}}};
  const Program program = schedule(optimize(graph, options.precision, options.layer_precisions), {});
  const Proposal proposal(program, Target::of(86), options, 0);
  std::vector<std::string> products;
  for (const Choice& choice : proposal.specialised[0]) {
    if (choice.candidates[0].function == "gemm_mma")
      products.push_back(choice.candidates[0].tactic.substr(0, 4));
  }
  EXPECT_EQ(products, (std::vector<std::string>{"fp16", "fp32", "tf32", "fp16"}));
}

TEST(Pack, ATrimmedOneHoldsNothingOfAnotherStage) {
  const std::array stages{convolution(1, 1), convolution(1, 1, 32)};
  const auto add = [](Pack& pack, const Proposal& proposal) {
    for (const Choice& choice : proposal.specialised[0]) pack.winners[choice.key] = {};
    for (const Kernel* kernel : pack.kernels_of(proposal)) pack.binaries[digest(kernel->source)] = "code";
  };
  Pack own, both;
  add(own, stages[0]);
  for (const Proposal& stage : stages) add(both, stage);
  ASSERT_GT(both.winners.size(), own.winners.size());
  both.trim_to(stages[0]);
  EXPECT_TRUE(both.covers(stages[0]));
  EXPECT_EQ(both.winners.size(), own.winners.size());
  EXPECT_EQ(both.binaries, own.binaries);
}

}  // namespace
}  // namespace kiln::cuda
