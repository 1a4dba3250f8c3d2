#include "support/kernel_cases.h"

#include <cmath>
#include <map>

#include "onnx/casts.h"
#include "ops/bit_cast.h"
#include "ops/cumulative.h"
#include "ops/ops.h"
#include "ops/picture.h"
#include "ops/recurrence.h"
#include "ops/require.h"
#include "ops/roi_pool.h"
#include "ops/scatter.h"
#include "ops/top_k.h"
#include "support/data.h"
#include "support/decoding_cases.h"
#include "support/sketch.h"

namespace kiln {
namespace {

using scalar::PadMode;
using namespace sketching;

// The first convolution's result is stored in reduced precision, and read as the second one's residual.
Values residual_block(Sketch& s, const Shape& shape, int64_t width, const Window& window) {
  const Value x = call(Fn::Silu, s.conv(s.image(shape), width, square(1)));
  return {channels_last(s.conv(call(Fn::Relu, s.conv(x, width, window) + x), 8, square(1)))};
}

Values every_conv_tactic(Sketch& s) {
  s.result.exhaustive = true;
  return {channels_last(
      call(Fn::Relu, s.conv(s.image({2, 64, 19, 13}), 136, square(3)) + s.image({2, 136, 19, 13})))};
}

// Enough tiles for a persistent block to take several. The first layer's weights stay in shared memory.
Values every_patch_tactic(Sketch& s) {
  s.result.exhaustive = true;
  const Value x = s.image({3, 16, 123, 141});
  const Value thin = call(Fn::Relu, s.conv(x, 64, {{2, 1, 2, 3, 0}, {3, 1, 1, 0, 1}}));
  return {channels_last(thin),
          channels_last(s.conv(s.image({5, 96, 50, 75}), 136, {{2, 1, 1, 1, 0}, {2, 1, 3, 2, 2}}))};
}

Values every_depthwise_tactic(Sketch& s) {
  s.result.exhaustive = true;
  const Value x = s.image({2, 24, 13, 17});
  return {channels_last(s.conv(x, 24, square(3), 24) + x),
          s.conv(x, 24, {{3, 2, 2, 1, 4}, {2, 3, 1, 0, 0}}, 24),
          s.conv(s.image({1, 6, 9, 11}), 6, square(7), 6),
          s.conv(s.image({2, 5, s.size(19)}), 5, {{4, 1, 3, 5, 0}}, 5)};
}

// Enough tiles for a persistent block to take several.
Values every_matmul_tactic(Sketch& s) {
  s.result.exhaustive = true;
  return {ops::matmul(s.input({9001, 120}), s.weights({120, 520}, 0.2)) + s.weights({520})};
}

// The lengths are from 0 to 4, so some sequences are empty and some end early.
Value recurrence(Sketch& s, cell::Kind kind, std::vector<cell::Direction> directions, const Dim& steps,
                 const Dim& batch, int64_t units, DType dtype = DType::F32) {
  Recurrence op;
  op.kind = kind;
  op.directions = std::move(directions);
  const int64_t count = std::ssize(op.directions);
  const int64_t gates = cell::gate_count(kind);
  const Value weights = s.weights({count, gates, units, units}, 1 / std::sqrt(static_cast<double>(units)));
  return apply_op(
      op, {s.input({steps, batch, count, gates * units}, dtype), ops::cast(weights, dtype),
           s.input({count, cell::kOwnWeights, units}, dtype), s.input({batch, count, units}, dtype),
           ops::transpose(s.input({count, batch, units}, dtype), {1, 0, 2}), s.input({batch}, DType::I32)});
}

Values recurrences(Sketch& s) {
  using enum cell::Function;
  using enum cell::Kind;
  const cell::Direction plain{false, {Sigmoid}, {Tanh}, {Tanh}};
  const cell::Direction clipped{true, {HardSigmoid, 0.2F, 0.5F, 1}, {Tanh, 0, 0, 0.7F}, {Softsign}};
  const cell::Direction unusual{true, {Elu, 0.5F}, {ScaledTanh, 1.5F, 0.8F}, {Softplus}};
  return {recurrence(s, Lstm, {plain, clipped}, s.size(4), s.size(29), 45),
          recurrence(s, Gru, {clipped}, 3, 7, 530), recurrence(s, LinearGru, {plain, clipped}, 5, 6, 32),
          recurrence(s, CoupledLstm, {unusual}, 4, 5, 3, DType::F64),
          recurrence(s, Rnn, {unusual, plain}, 4, s.size(5), 1)};
}

// clang-format off
Recipes convolutions() {
  return {
    {"conv_every_tactic", every_conv_tactic},
    {"conv_every_patch", every_patch_tactic},
    {"conv_every_depthwise", every_depthwise_tactic},
    {"conv_residual", [](Sketch& s) { return residual_block(s, {s.size(3), 24, s.size(11), s.size(7)}, 128, square(3)); }},
    {"conv_narrow_32", [](Sketch& s) { return residual_block(s, {2, 16, 23, 9}, 32, square(3)); }},
    {"conv_narrow_80", [](Sketch& s) { return residual_block(s, {1, 8, 10, 21}, 80, square(3)); }},
    {"conv_stem", [](Sketch& s) -> Values { return {channels_last(s.conv(s.input({s.size(2), 3, 37, 29}), 64, square(7, 2)))}; }},
    {"conv_odd_channels", [](Sketch& s) -> Values { return {s.conv(s.input({2, 13, 9, 10}), 7, square(3, 2))}; }},
    {"conv_lopsided", [](Sketch& s) -> Values {
      return {s.conv(s.image({s.size(3), 64, s.size(17), 22}), 40, {{3, 2, 2, 1, 3}, {2, 3, 1, 0, 1}})};
    }},
    {"conv_strided_pointwise", [](Sketch& s) -> Values { return {channels_last(s.conv(s.image({3, 64, 9, 14}), 72, square(1, 2)))}; }},
    {"conv_grouped", [](Sketch& s) -> Values { return {s.conv(s.conv(s.image({2, 48, 7, 9}), 12, square(3), 3), 24, square(3), 12)}; }},
    {"conv_1d_and_3d", [](Sketch& s) -> Values {
      return {s.conv(s.image({2, 32, s.size(41)}), 16, {{5, 2, 1, 2, 1}}),
              s.conv(s.input({1, 8, 5, 6, 7}), 10, {{3, 1, 1, 1, 1}, {2, 2, 1, 0, 0}, {3, 1, 2, 2, 1}})};
    }},
    {"conv_run_time_weights", [](Sketch& s) -> Values {
      const Value x = s.image({2, 16, 7, 5});
      return {ops::conv(x, s.input({9, 16, 3, 3}), square(3)), ops::conv(x, s.input({16, 1, 3, 3}), square(3), 16)};
    }},
    {"conv_depthwise", [](Sketch& s) -> Values {
      const Value x = call(Fn::Relu, s.conv(s.image({s.size(2), 24, 61, s.size(95)}), 24, square(3), 24));
      return {s.conv(x, 24, Window(2, {5, 2, 2, 3, 4}), 24), s.conv(s.input({1, 3, 9, 8}), 3, square(3, 2), 3, true)};
    }},
    {"conv_transposed", [](Sketch& s) -> Values {
      const Value x = s.image({2, 16, s.size(7), 5});
      return {s.conv(x, 12, Window(2, {4, 2, 1, 1, 1}), 1, true), s.conv(x, 6, {{3, 2, 2, 1, -1}, {2, 3, 1, 0, 0}}, 2, true)};
    }},
    {"conv_upsample_into_concat", [](Sketch& s) -> Values {
      const Value skip = s.conv(s.image({s.size(2), 8, 14, 10}), 32, square(3));
      const Value low = s.conv(ops::pool(Pool::Max, skip, Window(2, {2, 2, 1, 0, 0})), 64, square(1));
      const Value up = s.conv(low, 32, Window(2, {2, 2, 1, 0, 0}), 1, true);
      return {s.conv(ops::concat({skip, up}, 1), 2, square(3))};
    }},
    {"conv_integers", [](Sketch& s) -> Values {
      const Value x = s.image({2, 6, s.size(7), 5}, DType::I32);
      return {ops::conv(x, s.input({4, 3, 3, 3}, DType::I32), square(3), 2), ops::conv(x, s.input({6, 1, 3, 3}, DType::I32), square(3, 2), 6)};
    }},
    {"conv_run_time_scale", [](Sketch& s) -> Values {
      const Value sums = ops::conv(s.image({1, 32, 9, 11}), s.weights({48, 32, 3, 3}), square(3));
      return {channels_last(call(Fn::Silu, sums * s.input({}) + s.weights({48, 1, 1})))};
    }},
    {"conv_split_and_concat", [](Sketch& s) -> Values {
      const Value x = s.conv(s.image({2, 16, 9, 11}), 32, square(1));
      const Value half = ops::slice(x, 1, 16, 16);
      return {s.conv(ops::concat({x, s.conv(half, 16, square(3)) + half}, 1), 5, square(1))};
    }},
  };
}

Recipes matmuls() {
  return {
    {"matmul_every_tactic", every_matmul_tactic},
    {"recurrence", recurrences},
    {"matmul_feed_forward", [](Sketch& s) -> Values {
      const Value x = s.input({s.size(3), s.size(19), 96});
      const Value wide = call(Fn::Gelu, ops::matmul(x, s.weights({96, 200}, 0.4)) + s.weights({200}));
      return {ops::matmul(wide, s.weights({200, 96}, 0.2)) + x};
    }},
    {"matmul_batched", [](Sketch& s) -> Values {
      const Value a = s.input({2, 3, 17, s.size(21)});
      return {ops::matmul(a, s.input({3, a.dim(3), 10})), ops::matmul(s.weights({5, 17}), a),
              ops::matmul(ops::transpose_matrices(a), s.weights({2, 1, 17, 8})), ops::matmul(a, ops::transpose_matrices(a))};
    }},
    {"matmul_one_row", [](Sketch& s) -> Values { return {ops::matmul(s.input({1, 520}), s.weights({520, 1001}))}; }},
    {"matmul_other_types", [](Sketch& s) -> Values {
      return {ops::matmul(s.input({7, 9}, DType::I32), s.input({9, 5}, DType::I32)),
              ops::matmul(s.input({2, 7, 9}, DType::F64), s.input({9, 5}, DType::F64)),
              ops::matmul(s.input({7, 24}, DType::F16), s.input({24, 5}, DType::F16)),
              ops::matmul(s.input({7, 24}, DType::BF16), s.input({24, 5}, DType::BF16))};
    }},
    {"attention_masked", [](Sketch& s) -> Values {
      const Value x = s.input({s.size(2), s.size(75), 3 * 128});
      const auto part = [&](int64_t i) { return heads(ops::slice(x, 2, i * 128, 128), 2); };
      const Value mask = s.input({x.dim(0), 1, 1, x.dim(1)}) * ops::scalar(5, DType::F32);
      const Value mixed = ops::transpose(ops::attention(part(0), part(1), part(2), mask, 0.9F), {0, 2, 1, 3});
      return {ops::matmul(ops::reshape(mixed, {x.dim(0), x.dim(1), 128}), s.weights({128, 8}))};
    }},
    {"attention_uneven", [](Sketch& s) -> Values {
      const Dim keys = s.size(33);
      return {ops::attention(s.input({3, 21, 24}), s.input({3, 150, 24}), s.input({3, 150, 40}), {}, 1),
              ops::attention(s.input({2, 5, 7}), s.input({2, keys, 7}), s.input({2, keys, 250}), s.input({5, keys}), 1)};
    }},
    {"attention_empty_rows", [](Sketch& s) -> Values {
      const Value keep = ops::call(Fn::Less, {s.input({40, 1}), s.input({40, 70}) * ops::scalar(0.5, DType::F32)});
      const Value mask = ops::call(Fn::Where, {keep, ops::scalar(0, DType::F32), ops::scalar(-INFINITY, DType::F32)});
      return {ops::attention(s.input({2, 40, 32}), s.input({2, 70, 32}), s.input({2, 70, 32}), mask, 1, true)};
    }},
  };
}

Recipes rows() {
  return {
    {"reduce", [](Sketch& s) -> Values {
      const Value x = s.input({3, s.size(37), 40});
      return {ops::reduce(Reduce::Sum, x, {0, 1, 2}), ops::reduce(Reduce::Max, x, {1}), ops::reduce(Reduce::Min, x, {0, 2}),
              ops::reduce(Reduce::Product, x, {0}), ops::reduce(Reduce::Mean, s.image({2, 70, 7, 7}), {2, 3})};
    }},
    {"reduce_images", [](Sketch& s) -> Values {
      const Value x = s.image({s.size(3), 40, s.size(23), 31}, DType::F16);
      return {ops::reduce(Reduce::Mean, x, {2, 3}), ops::reduce(Reduce::Min, x, {0, 2, 3}), ops::reduce(Reduce::Sum, s.image({1, 12, 5, 7}), {2, 3})};
    }},
    {"reduce_integers", [](Sketch& s) -> Values {
      const Value x = s.input({5, 300, 3}, DType::I32);
      return {ops::reduce(Reduce::Sum, x, {1}), ops::reduce(Reduce::ArgMax, x, {1}),
              ops::reduce(Reduce::ArgMin, s.input({9, s.size(1000)}), {1})};
    }},
    {"top_k", [](Sketch& s) -> Values {
      const Value ties = s.input({2, s.size(2500)}, DType::I32) - ops::scalar(2, DType::I32);
      const Value zeros_and_nan = call(Fn::Sqrt, call(Fn::Round, s.input({700, 3}) * ops::scalar(2, DType::F32)));
      return {ops::top_k(call(Fn::Sigmoid, s.input({s.size(2), 24000})), 1, 300), ops::top_k(ties, 1, ties.dim(1), false),
              ops::top_k(zeros_and_nan, 0, 600), ops::top_k(s.input({5, 7, 3}, DType::F64), 1, 1),
              ops::top_k(s.input({3, 1001}, DType::F16), 1, 40, false)};
    }},
    {"cumulative", [](Sketch& s) -> Values {
      const auto running = [](const Value& x, int axis, bool multiplies, bool backwards) {
        Cumulative op;
        op.axis = axis;
        op.multiplies = multiplies;
        op.exclusive = op.reverse = backwards;
        return apply_op(op, {x});
      };
      return {running(s.input({3, s.size(5001)}), 1, false, false), running(s.input({2, s.size(37), 45}, DType::I32), 1, false, true),
              running(s.input({700, 3}, DType::F64), 1, true, true), running(s.input({s.size(9), 70}, DType::F16), 0, true, false)};
    }},
    {"softmax", [](Sketch& s) -> Values {
      return {ops::softmax(s.input({7, 1000}), 1), ops::softmax(s.input({2, s.size(21), 45}), 1, true),
              ops::softmax(s.image({2, 16, 4, 33}), 1)};
    }},
    {"normalize", [](Sketch& s) -> Values {
      return {ops::normalize(s.input({s.size(37), 768}), {1}, 1e-5F) * s.weights({768}) + s.weights({768}),
              ops::normalize(s.image({2, 10, s.size(13), 9}), {2, 3}, 1e-3F, false) * s.weights({10, 1, 1})};
    }},
  };
}

Values every_function(Sketch& s) {
  const Value x = s.input({s.size(501)});
  const Value y = s.input({x.dim(0)});
  Value sum = call(Fn::Acosh, call(Fn::Abs, x) + ops::scalar(1.5, DType::F32));
  for (int number = static_cast<int>(Fn::Add); number <= static_cast<int>(Fn::GeluTanh); ++number) {
    const auto fn = static_cast<Fn>(number);
    if (info_of(fn).domain == Domain::Integer || fn == Fn::Acosh) continue;
    const Value first = fn == Fn::Log || fn == Fn::Sqrt || fn == Fn::Pow ? call(Fn::Abs, x) : x;
    const Value second = fn == Fn::Div ? y + ops::scalar(2, DType::F32) : y;
    sum = sum + ops::cast(ops::call(fn, info_of(fn).arity == 1 ? Values{first} : Values{first, second}), DType::F32);
  }
  return {sum};
}

Recipes pointwise() {
  return {
    {"map_functions", every_function},
    {"map_broadcast", [](Sketch& s) -> Values {
      const Value x = s.image({s.size(2), 24, 70, 92});
      return {x * s.weights({24, 1, 1}) + s.input({70, 1}), channels_last(s.input({2, 10, 5, 16}) - s.weights({10, 5, 16})),
              ops::slice(s.input({5, 31}), 1, 29, 10, -3), s.input({}) + s.input({})};
    }},
    {"map_types", [](Sketch& s) -> Values {
      const Value a = s.input({3, 50}, DType::I8);
      const Value b = s.input({50}, DType::I8);
      const Value real = s.input({3, 50}) * ops::scalar(100, DType::F32);
      const Value odd = ops::call(Fn::Xor, {ops::call(Fn::Less, {a, b}), s.input({3, 1}, DType::Bool)});
      return {ops::call(Fn::Where, {odd, ops::call(Fn::Pow, {a, b}), a / b}), ops::cast(real, DType::I32), odd,
              ops::cast(ops::cast(a - b, DType::U64), DType::F32), ops::cast(real, DType::BF16), call(Fn::Exp, ops::cast(ops::cast(real, DType::F16), DType::F64))};
    }},
    {"narrow_types", [](Sketch& s) -> Values {
      const Value x = s.input({s.size(3), 50}) * ops::scalar(500, DType::F32);
      const auto round_trip = [&](DType dtype) { return onnx::decoded(onnx::converted(x, dtype)); };
      return {round_trip(DType::F8E4M3), round_trip(DType::F8E5M2Fnuz), round_trip(DType::F8E8M0), round_trip(DType::I4),
              onnx::converted(x, DType::F4E2M1)};
    }},
    {"bit_cast", [](Sketch& s) -> Values {
      return {ops::bit_cast(s.image({s.size(2), 8, 5, 3}), DType::I32), ops::bit_cast(s.input({7}, DType::F16), DType::U16),
              ops::bit_cast(ops::bit_cast(s.input({6}, DType::F64), DType::I64) + ops::iota(6), DType::F64)};
    }},
    {"sequence", [](Sketch& s) -> Values {
      const Value x = s.input({s.size(300)});
      return {x + ops::cast(ops::iota(x.dim(0)), DType::F32), ops::dim_values({x.dim(0), INT64_MAX, x.dim(0) * -2}, {3})};
    }},
    {"require", [](Sketch& s) -> Values {
      const auto small = [](const Value& x) { return ops::call(Fn::Less, {x, ops::scalar(2, DType::F32)}); };
      return {ops::require(small(s.input({s.size(300)})), {}, "large"), ops::require(small(s.input({})), {}, "large")};
    }},
    {"pool", [](Sketch& s) -> Values {
      const Value x = s.image({s.size(2), 24, s.size(14), 11});
      return {channels_last(ops::pool(Pool::Max, x, square(3, 2))), ops::pool(Pool::Average, x, square(3, 2), true),
              ops::pool(Pool::PaddedAverage, s.input({1, 3, 10, 12}), {{3, 2, 1, 1, 1}, {2, 3, 2, 0, 1}}, true),
              channels_last(ops::pool(Pool::Max, ops::cast(call(Fn::Sqrt, s.image({2, 16, 9, 10}) + ops::scalar(0.9, DType::F32)), DType::F16), square(3))),
              ops::pool(Pool::Max, s.input({1, 2, 30}, DType::U8), {{7, 1, 1, 3, 3}})};
    }},
    {"resize", [](Sketch& s) -> Values {
      using scalar::Alignment, scalar::Interpolation;
      const Value x = s.image({2, 12, s.size(7), 9});
      const std::vector<Resize::Axis> twice{{2, x.dim(2) * 2, 2}, {3, 18, 2}};
      return {channels_last(ops::resize(x, twice, {Interpolation::Nearest, Alignment::Asymmetric, scalar::Rounding::Floor})),
              ops::resize(x, {{2, 11}, {3, 4}}, {Interpolation::Linear, Alignment::Corners}),
              ops::resize(s.input({1, 2, 8, 9}), {{2, 13}, {3, 20}}, {Interpolation::Cubic})};
    }},
    // Only padding, since pixels come as attachments. The tests of vision/ sample real pictures.
    {"sample_pictures", [](Sketch& s) -> Values {
      const Value pictures = s.input({s.size(2), SamplePictures::kWords}, DType::I32);
      std::ranges::fill(s.result.inputs.back().elements<int32_t>(), 0);
      SamplePictures op;
      op.conversion = {.fill = 114, .gain = {1, 2, 3}, .bias = {4, 5, 6}};
      op.channels = 3;
      op.height = s.size(7);
      op.width = 9;
      return {apply_op(op, {pictures})};
    }},
    {"pad", [](Sketch& s) -> Values {
      const Value x = s.image({2, 8, s.size(6), 5});
      Values results;
      for (const PadMode mode : {PadMode::Constant, PadMode::Reflect, PadMode::Edge, PadMode::Wrap}) {
        results.push_back(channels_last(ops::pad(x, {0, 0, 2, -1}, {0, 0, 1, 3}, mode, s.input({}))));
      }
      return results;
    }},
    {"gather", [](Sketch& s) -> Values {
      const Value ids = s.input({s.size(3), 11}, DType::I64) - ops::scalar(2, DType::I64);
      return {ops::take(s.weights({9, 72}), ids, 0), ops::gather_elements(s.input({4, 5, 6}), s.input({3, 7, 6}, DType::I32), 1)};
    }},
    {"roi_pool", [](Sketch& s) -> Values {
      using enum scalar::RoiMode;
      const Value x = s.image({5, 24, s.size(13), 17});
      const Value boxes = s.input({s.size(40), 4}) * ops::scalar(16, DType::F32) + ops::constant(Tensor::from_reals(DType::F32, {4}, {8, 8, 24, 24}));
      const Value images = s.input({boxes.dim(0)}, DType::I64);
      return {channels_last(ops::roi_pool(x, boxes, images, 7, 7, {Average, 0.5F, 2})), ops::roi_pool(x, boxes, images, 2, 4, {Max, 0.5F, 0, true}),
              ops::roi_pool(s.input({5, 3, 9, 8}, DType::F16), boxes, images, 4, 2, {MaxOfPixels, 0.25F})};
    }},
    {"scatter", [](Sketch& s) -> Values {
      const Value rows = s.image({s.size(3), 24, 5, 2});
      const Value distinct = ops::reshape(ops::iota(rows.dim(0)) * ops::scalar(-2, DType::I64), {rows.dim(0), 1, 1, 1});
      Values results{ops::scatter(Scatter::Replace, s.image({9, 24, 5, 2}), ops::expand(distinct, rows.shape()), rows, 0)};
      const Value repeated = s.input({3, s.size(7), 5}, DType::I32) - ops::scalar(2, DType::I32);
      for (const auto& [kind, dtype] : {std::pair(Scatter::Add, DType::F32), {Scatter::Add, DType::I8}, {Scatter::Add, DType::Bool},
                                        {Scatter::Add, DType::I32}, {Scatter::Add, DType::I64},
                                        {Scatter::Mul, DType::F64}, {Scatter::Min, DType::I64}, {Scatter::Max, DType::F16}}) {
        results.push_back(ops::scatter(kind, s.input({4, 3, 5}, dtype), repeated, s.input(repeated.shape(), dtype), 1));
      }
      return results;
    }},
  };
}
// clang-format on

Recipes all_recipes() {
  Recipes recipes = convolutions();
  recipes.merge(matmuls());
  recipes.merge(rows());
  recipes.merge(pointwise());
  recipes.merge(quantised_layers());
  recipes.merge(gradient_layers());
  return recipes;
}

}  // namespace

std::vector<std::string> kernel_case_names() {
  std::vector<std::string> names;
  for (const auto& [name, recipe] : all_recipes()) names.push_back(name);
  for (const auto& [name, make] : decoding_cases()) names.push_back(name);
  return names;
}

KernelCase make_kernel_case(const std::string& name) {
  if (decoding_cases().contains(name)) return make_decoding_case(name);
  Sketch sketch;
  for (const Value& output : all_recipes().at(name)(sketch)) {
    output->label = "out" + std::to_string(sketch.result.graph.outputs.size());
    sketch.result.graph.outputs.push_back({output->label, output});
  }
  sketch.result.name = name;
  return std::move(sketch.result);
}

}  // namespace kiln
