#include <cmath>
#include <random>

#include "kernel_check.h"
#include "ops/recurrence.h"
#include "ops/roi_pool.h"
#include "ops/scatter.h"
#include "ops/top_k.h"
#include "support/data.h"

namespace kiln::cpu {
namespace {

using scalar::Interpolation;
using scalar::PadMode;

Window square(int64_t size, int64_t stride = 1, int64_t pad = 0, int64_t dilation = 1) {
  return Window(2, {size, stride, dilation, pad, pad});
}

Value values(Extents shape, const std::vector<double>& elements) {
  return ops::constant(Tensor::from_reals(DType::F32, std::move(shape), elements));
}

void check_with_epilogue(std::string_view family, const Value& node, int bias_axis) {
  check_kernel(family, node);
  check_kernel(family, fused(node, bias_axis));
  check_kernel(family, clamped(node, bias_axis));
}

TEST(CpuConv, MatchesOnTypicalLayers) {
  const auto check = [](const Shape& x, const Shape& weights, const Window& window, int64_t groups = 1) {
    check_with_epilogue("conv_gemm", ops::conv(operand(x), operand(weights), window, groups), 1);
  };
  check({2, 3, 29, 23}, {20, 3, 7, 7}, square(7, 2, 3));
  check({1, 67, 13, 14}, {37, 67, 3, 2}, {{3, 1, 1, 1, 1}, {2, 1, 1, 1, 1}});
  check({3, 19, 5, 3}, {300, 19, 1, 1}, square(1));
  check({1, 24, 9, 9}, {15, 8, 3, 3}, square(3, 1, 2, 2), 3);
  check({1, 4, 6, 6}, {8, 1, 3, 3}, square(3), 4);
  check({1, 130, 6, 7}, {41, 130, 3, 3}, square(3, 2, 1));
  check({1, 8, 40, 37}, {8, 8, 1, 1}, square(1));
  check({1, 0, 4, 4}, {5, 0, 3, 3}, square(3));
}

TEST(CpuConv, MatchesAtEveryWidthAndHeightOfBlock) {
  for (const int64_t filters : {1, 4, 8, 9, 16, 17, 24, 25, 32, 33, 48, 49, 64, 81, 112}) {
    for (int64_t width = 1; width <= 9; ++width) {
      const int64_t channels = 8 + (width + filters) % 3;
      const Value node = ops::conv(operand({1, channels, 1, width}), operand({filters, channels, 1, 3}),
                                   {{1}, {3, 1, 1, 1, 1}});
      check_kernel("conv_gemm", clamped(node, 1, {{-2, 6}}));
    }
  }
}

TEST(CpuProduct, MatchesWhenDeepAndNarrow) {
  for (const int64_t columns : {3, 14, 30})
    check_with_epilogue("gemm", ops::matmul(operand({2, 13, 2090}), operand({2, 2090, columns})), 2);
}

TEST(CpuProduct, KeepsNanThroughAClamp) {
  const Value node = ops::matmul(values({3, 1}, {NAN, INFINITY, 2}), values({1, 4}, {1, -1, 0, 2}));
  check_kernel("gemm", clamped(node, 1));
  check_kernel("gemm", clamped(node, 1, {{-1, 3}}));
  check_kernel("gemm", clamped(node, 1, {{2, 1}}));
}

TEST(CpuConv, MatchesWhenPaddingDwarfsTheImage) {
  check_with_epilogue("conv_gemm",
                      ops::conv(operand({2, 6, 3, 4}), operand({10, 3, 3, 3}), square(3, 1, 40, 40), 2), 1);
}

TEST(CpuConv, MatchesByWinograd) {
  const auto check = [](std::string_view family, const Shape& x, int64_t filters, const Window& window) {
    const Value weights = ops::constant(random_tensor(DType::F32, {filters, x[1].constant(), 3, 3}, 1));
    check_with_epilogue(family, ops::conv(operand(x), weights, window), 1);
  };
  check("winograd_4x4", {2, 67, 13, 14}, 37, square(3, 1, 1));
  check("winograd_4x4", {1, 16, 45, 31}, 16, {{3, 1, 1, 0, 2}, {3, 1, 1, 7, -1}});
  check("winograd_4x4", {1, 275, 15, 12}, 139, square(3));
  check("winograd_4x4", {1, 18, 14, 13}, 29, square(3, 1, 1));
  check("winograd_2x2", {3, 24, 7, 7}, 70, square(3, 1, 1));
  check("conv_gemm", {1, 24, 4, 4}, 16, square(3, 1, 1));
}

TEST(CpuProduct, MatchesOnLevels) {
  const auto on_levels = [](const Value& node, DType left) {
    return rebuild(node, {operand(node.input(0).shape(), left), operand(node.input(1).shape(), DType::Q8)},
                   DType::F32);
  };
  for (const DType left : {DType::Q8, DType::UQ8}) {
    const Value x = operand({2, 68, 9, 7});
    check_kernel("conv_gemm_int8", on_levels(ops::conv(x, operand({37, 68, 3, 3}), square(3, 2, 1)), left));
    check_kernel("conv_gemm_int8",
                 on_levels(ops::conv(x, operand({6, 34, 2, 2}), square(2, 1, 30, 30), 2), left));
    check_kernel("conv_gemm_int8",
                 on_levels(ops::conv_transpose(x, operand({68, 5, 3, 3}), square(3, 2)), left));
    check_kernel("conv_gemm", on_levels(ops::conv(x, operand({8, 17, 3, 3}), square(3), 4), left));
    check_kernel("gemm_int8", on_levels(ops::matmul(operand({2, 7, 1030}), operand({1030, 21})), left));
    check_kernel("gemm_int8", on_levels(ops::matmul(operand({2, 9, 4204}), operand({2, 4204, 35})), left));
  }
}

TEST(CpuConv, IsExactByWinogradOnLevels) {
  const auto check = [](std::string_view family, const Value& x, const Tensor& weights) {
    const Value shaped = ops::conv(operand(x.shape()), operand(to_shape(weights.shape())), square(3, 1, 1));
    check_kernel(family, rebuild(shaped, {x, ops::constant(weights)}, DType::F32));
  };
  std::mt19937 random(5);
  const auto levels = [&](DType dtype, const Extents& shape, const std::vector<double>& choices) {
    std::vector<double> elements(element_count(shape));
    for (double& element : elements) element = choices[random() % choices.size()];
    return Tensor::from_reals(dtype, shape, elements);
  };
  for (const DType left : {DType::Q8, DType::UQ8}) {
    check("winograd_4x4_int8", operand({2, 36, 13, 14}, left),
          levels(DType::Q8, {37, 36, 3, 3}, {-128, -77, 0, 5, 127}));
    check("winograd_2x2_int8", operand({1, 20, 7, 7}, left),
          levels(DType::Q8, {70, 20, 3, 3}, {-128, -3, 50, 127}));
  }
  // The greatest sums that a large tile can hold, and the first that it cannot.
  const auto brightest = [&](int64_t channels) {
    return ops::constant(levels(DType::UQ8, {1, channels, 13, 9}, {255}));
  };
  check("winograd_4x4_int8", brightest(112), levels(DType::Q8, {16, 112, 3, 3}, {-128}));
  check("winograd_2x2_int8", brightest(116), levels(DType::Q8, {16, 116, 3, 3}, {-128}));
}

TEST(CpuConv, MatchesWhenDepthwise) {
  for (const int64_t channels : {3, 37}) {
    const Value x = operand({2, channels, 17, 11});
    check_with_epilogue("depthwise", ops::conv(x, operand({channels, 1, 5, 5}), square(5, 2, 2), channels), 1);
    for (const Window& window : {square(3, 1, 1), square(3, 1, 2), square(3, 2, 2, 2), square(3, 2, 1)})
      check_with_epilogue("depthwise", ops::conv(x, operand({channels, 1, 3, 3}), window, channels), 1);
    check_with_epilogue("depthwise",
                        ops::conv_transpose(x, operand({channels, 1, 4, 4}), square(4, 2, 1), channels), 1);
  }
}

TEST(CpuConv, MatchesWhenTransposed) {
  const Value x = operand({2, 18, 7, 5});
  check_with_epilogue("conv_gemm", ops::conv_transpose(x, operand({18, 21, 2, 2}), square(2, 2)), 1);
  check_with_epilogue("conv_gemm", ops::conv_transpose(x, operand({18, 5, 1, 1}), square(1, 3), 2), 1);
}

TEST(CpuConv, MatchesOnRandomGeometry) {
  std::mt19937 random(3);
  const auto between = [&](int64_t low, int64_t high) {
    return low + static_cast<int64_t>(random() % (high - low + 1));
  };
  for (int round = 0; round < 60; ++round) {
    SCOPED_TRACE(round);
    const bool transposed = round % 2 == 0;
    const int64_t groups = between(1, 3);
    const int64_t channels = between(2, 5);
    const int64_t filters = between(1, 9);
    Shape x{between(1, 2), channels * groups};
    Shape weights = transposed ? Shape{channels * groups, filters} : Shape{filters * groups, channels};
    Window window(between(1, 3));
    for (WindowAxis& axis : window) {
      axis = {between(1, 4), between(1, 3), between(1, 3), between(-1, 1), between(-1, 1)};
      x.push_back(transposed ? between(3, 4) : axis.span() + between(2, 4));
      weights.push_back(axis.size);
    }
    const auto build = transposed ? ops::conv_transpose : ops::conv;
    check_kernel("conv_gemm", fused(build(operand(x), operand(weights), window, groups), 1));
  }
}

TEST(CpuMatMul, MatchesOnAwkwardSizes) {
  const std::pair<Shape, Shape> cases[] = {
      {{1, 1}, {1, 1}},     {{1, 530}, {530, 270}},       {{151, 33}, {33, 17}},        {{2, 3, 7, 9}, {9, 8}},
      {{5, 9}, {3, 9, 24}}, {{2, 1, 5, 9}, {1, 3, 9, 4}}, {{2, 3, 5, 9}, {2, 1, 9, 4}}, {{4, 0}, {0, 3}}};
  for (const auto& [a, b] : cases) {
    const Value product = ops::matmul(operand(a), operand(b));
    check_with_epilogue("gemm", product, product.rank() - 1);
  }
}

TEST(CpuMatMul, LeavesIntegersAndDoublesToTheReference) {
  for (const DType dtype : {DType::I32, DType::F64}) {
    check_kernel("reference", ops::matmul(operand({3, 5}, dtype), operand({5, 4}, dtype)));
  }
}

TEST(CpuAttention, Matches) {
  const Value q = operand({2, 3, 53, 20});
  const Value k = operand({2, 3, 35, 20});
  const Value v = operand({2, 3, 35, 9});
  for (const Value& mask : {Value(), operand({2, 1, 1, 35}), operand({53, 35}), operand({53, 1})}) {
    check_kernel("attention", ops::attention(q, k, v, mask, 0.3F));
  }
  check_kernel("attention", ops::attention(operand({3, 4}), operand({0, 4}), operand({0, 2}), {}, 1));
}

TEST(CpuAttention, MatchesOnFullyMaskedRows) {
  const Value mask = values({2, 2}, {-INFINITY, -INFINITY, 0, -INFINITY});
  for (const bool zero : {false, true}) {
    check_kernel("attention", ops::attention(operand({2, 4}), operand({2, 4}), operand({2, 3}), mask, 1, zero));
  }
}

TEST(CpuRecurrence, Matches) {
  using enum cell::Function;
  using enum cell::Kind;
  const Value lengths = ops::constant(Tensor::from_integers(DType::I32, {7}, {3, 0, 1, 99, 2, -1, 3}));
  Recurrence op;
  op.directions = {{false, {Sigmoid}, {Tanh}, {Tanh}},
                   {true, {HardSigmoid, 0.2F, 0.5F}, {Tanh, 0, 0, 1}, {Softsign}}};
  for (const cell::Kind kind : {Rnn, Gru, LinearGru, Lstm, CoupledLstm}) {
    op.kind = kind;
    const int gates = cell::gate_count(kind);
    const Value state = operand({7, 2, 35});
    check_kernel("recurrence", apply_op(op, {operand({3, 7, 2, gates * 35}), operand({2, gates, 35, 35}),
                                             operand({2, 3, 35}), state, state, lengths}));
  }
}

TEST(CpuPool, Matches) {
  for (const Pool::Kind kind : {Pool::Max, Pool::Average, Pool::PaddedAverage}) {
    check_kernel("pool", ops::pool(kind, operand({2, 19, 14, 12}), square(3, 2, 1), true));
    check_kernel("pool", ops::pool(kind, operand({1, 21, 9, 23}), square(5, 1, 2)));
    check_kernel("pool", ops::pool(kind, operand({1, 1, 9}), {{2, 1, 3, 2, 0}}));
    check_kernel("pool", ops::pool(kind, operand({1, 8, 4, 5, 6}), Window(3, {2, 2})));
    check_kernel("pool", ops::pool(kind, values({1, 1, 4}, {NAN, 1, 2, NAN}), {{2}}));
  }
}

TEST(CpuResize, Matches) {
  for (const Interpolation how : {Interpolation::Nearest, Interpolation::Linear, Interpolation::Cubic}) {
    check_kernel("resize", ops::resize(operand({2, 11, 5, 9}), {{2, 10, 2}, {3, 4}}, {how}));
    check_kernel("resize", ops::resize(operand({3, 4, 5}), {{2, 7}, {0, 5}, {1, 2}}, {how}));
  }
}

TEST(CpuPad, Matches) {
  for (const PadMode mode : {PadMode::Constant, PadMode::Reflect, PadMode::Edge, PadMode::Wrap}) {
    check_kernel("pad", ops::pad(operand({2, 3, 4}), {0, 5, 1}, {1, 0, 2}, mode, operand({})));
    check_kernel("pad", ops::pad(operand({5, 4}), {-1, 2}, {2, -3}, mode, operand({})));
  }
  check_kernel("pad", ops::pad(operand({0, 2}), {1, 0}, {1, 1}, PadMode::Constant, operand({})));
}

TEST(CpuSoftmax, Matches) {
  for (const bool log : {false, true}) {
    for (const int axis : {0, 1, 2}) check_kernel("softmax", ops::softmax(operand({2, 16, 37}), axis, log));
    for (int64_t length = 1; length <= 8; ++length) {
      check_kernel("softmax", ops::softmax(operand({5, 1103, length}), 2, log));
      check_kernel("softmax", ops::softmax(operand({length}), 0, log));
    }
    const std::vector<double> extremes{1000, 999, -INFINITY, 0, NAN,       0,
                                       0,    NAN, INFINITY,  1, -INFINITY, -INFINITY};
    check_kernel("softmax", ops::softmax(values({6, 2}, extremes), 1, log));
  }
}

TEST(CpuMoments, MatchOnEverySetOfAxes) {
  const Value x = operand({2, 70, 1, 3, 5});
  for (int set = 1; set < 32; ++set) {
    std::vector<int> axes;
    for (int axis = 0; axis < x.rank(); ++axis) {
      if ((set >> axis & 1) != 0) axes.push_back(axis);
    }
    check_kernel("sum", ops::reduce(set % 2 == 0 ? Reduce::Sum : Reduce::Mean, x, axes));
    check_kernel("normalize", fused(ops::normalize(x, axes, 1e-2F, set % 3 != 0), 1));
  }
  check_kernel("sum", ops::reduce(Reduce::Mean, operand({2, 67, 5, 37}), {2, 3}));
  check_kernel("sum", ops::reduce(Reduce::Sum, operand({3, 0}), {1}));
}

TEST(CpuMoments, KeepASmallVarianceAroundALargeMean) {
  check_kernel("normalize", ops::normalize(values({4}, {4096.25, 4096.5, 4095.75, 4095.5}), {0}, 1e-5F));
}

TEST(CpuExtremes, MatchOnEverySetOfAxes) {
  const Value x = operand({2, 70, 1, 3, 5});
  for (const Reduce::Kind kind : {Reduce::Max, Reduce::Min}) {
    for (int set = 1; set < 32; ++set) {
      std::vector<int> axes;
      for (int axis = 0; axis < x.rank(); ++axis) {
        if ((set >> axis & 1) != 0) axes.push_back(axis);
      }
      check_kernel("extreme", ops::reduce(kind, x, axes));
    }
    check_kernel("extreme", ops::reduce(kind, values({3, 3}, {NAN, 1, 2, 3, 4, NAN, -INFINITY, 5, 6}), {1}));
    check_kernel("extreme", ops::reduce(kind, operand({3, 0}), {1}));
  }
}

TEST(CpuArgExtreme, Matches) {
  const double special[] = {1, NAN, -INFINITY, 1, INFINITY, 0.0, -0.0};
  std::vector<double> triples;
  for (int i = 0; i < 343; ++i)
    triples.insert(triples.end(), {special[i % 7], special[i / 7 % 7], special[i / 49]});
  for (const Reduce::Kind kind : {Reduce::ArgMax, Reduce::ArgMin}) {
    for (const int axis : {0, 1, 2})
      check_kernel("arg_extreme", ops::reduce(kind, operand({3, 19, 531}), {axis}));
    check_kernel("arg_extreme", ops::reduce(kind, values({343, 3}, triples), {1}));
    check_kernel("arg_extreme", ops::reduce(kind, operand({2, 100}), {1}));
  }
}

TEST(CpuTopK, Matches) {
  const Value special = values({9}, {0.0, -0.0, NAN, 1, -INFINITY, -NAN, INFINITY, 0.0, -1});
  for (const bool largest : {false, true}) {
    for (const int axis : {0, 1, 2}) check_kernel("top_k", ops::top_k(operand({3, 70, 5}), axis, 3, largest));
    check_kernel("top_k", ops::top_k(operand({2, 8400}), 1, 300, largest));
    check_kernel("top_k", ops::top_k(special, 0, 9, largest));
  }
}

TEST(CpuIndexed, GathersAndScattersMatch) {
  const Value data = operand({5, 6, 70});
  const Value places = ops::cast(
      ops::constant(random_tensor(DType::I32, {5, 6, 70}, 1)) - ops::scalar(2, DType::I32), DType::I64);
  for (const int axis : {0, 1, 2}) {
    check_kernel("gather", ops::gather_elements(data, places, axis));
    for (const auto kind : {Scatter::Replace, Scatter::Add, Scatter::Mul, Scatter::Min, Scatter::Max}) {
      check_kernel("scatter", ops::scatter(kind, data, ops::slice(places, 2, 0, 9), operand({5, 6, 9}), axis));
    }
  }
}

TEST(CpuRoiPool, MatchesWhateverTheBoxesHold) {
  const Value boxes = values({7, 4}, {1.5, 2, 9,    7.25, -4,  -3,  30,  20, 8, 8, 2,         3, 5,        5,
                                      5,   5, -1e4, -1e4, 1e4, 1e4, NAN, 0,  4, 4, -INFINITY, 0, INFINITY, 6});
  const Value images = ops::cast(values({7}, {1, 0, 1, 1, 0, 0, 1}), DType::I64);
  for (const int samples : {0, 1, 3}) {
    for (const bool half_pixel : {false, true}) {
      check_kernel("roi_pool", ops::roi_pool(operand({2, 19, 9, 11}), boxes, images, 3, 2,
                                             {scalar::RoiMode::Average, 1, samples, half_pixel}));
    }
  }
}

TEST(CpuMap, MatchesOnPairs) {
  const Value boxes = operand({3, 301, 4});
  check_kernel("map", ops::slice(boxes, 2, 0, 2) - ops::slice(boxes, 2, 2, 2));
}

TEST(CpuMap, ExponentialsAreCloseOverTheWholeRange) {
  std::vector<float> x(22'001), y(x.size());
  for (size_t i = 0; i < x.size(); ++i) x[i] = (static_cast<float>(i) - 11'000) / 100;
  for (const Simd* simd : usable_simds()) {
    const void* const args[] = {x.data()};
    simd->float_loops(Fn::Exp)(args, y.data(), std::ssize(x));
    for (size_t i = 0; i < x.size(); ++i) ASSERT_FLOAT_EQ(y[i], std::exp(x[i])) << simd->name << " at " << x[i];
    EXPECT_EQ(y[11'000], 1);
  }
}

TEST(CpuMap, VectorFunctionsMatch) {
  const Value extremes = values({9}, {0, 1e-4, -2.5, 3.5, 100, -100, INFINITY, -INFINITY, NAN});
  for (const Fn fn : {Fn::Add, Fn::Mul, Fn::Max, Fn::Min, Fn::Relu, Fn::Neg, Fn::Abs, Fn::Sqrt, Fn::Erf,
                      Fn::Tanh, Fn::Round, Fn::Exp, Fn::Sigmoid, Fn::Silu, Fn::Gelu, Fn::GeluTanh}) {
    SCOPED_TRACE(info_of(fn).name);
    for (const Value& x : {operand({3, 21, 9}), extremes}) {
      check_kernel("map", ops::call(fn, info_of(fn).arity == 1 ? Values{x} : Values{x, operand({9})}));
    }
  }
}

}  // namespace
}  // namespace kiln::cpu
