#include "support/quantised.h"
#include "support/sketch.h"

namespace kiln::sketching {
namespace {

// Each is a little too fine for its values, so that some of them saturate.
Value signed_levels(const Value& x) { return fake_quantised(x, 0.0131); }
Value unsigned_levels(const Value& x) { return fake_quantised(call(Fn::Relu, x), 0.0067, DType::U8); }

Value level_conv(Sketch& s, const Value& x, int64_t outputs, const Window& window, int64_t groups = 1,
                 bool transposed = false) {
  const Value biased = s.conv(x, outputs, window, groups, transposed);
  const Value& plain = biased.input(0);
  return make_node(plain->op, {x, fake_quantised_weights(plain.input(1), transposed ? 1 : 0)}) +
         biased.input(1);
}

Value level_linear(Sketch& s, const Value& x, int64_t outputs) {
  const int64_t depth = x.dim(-1).constant();
  const Value weights = s.weights({outputs, depth}, 2 / std::sqrt(static_cast<double>(depth)));
  return ops::matmul(x, ops::transpose_matrices(fake_quantised_weights(weights, 0))) + s.weights({outputs});
}

Values every_level_tactic(Sketch& s) {
  s.result.exhaustive = true;
  const Value x = unsigned_levels(s.image({2, 144, 19, 13}));
  return {level_conv(s, unsigned_levels(level_conv(s, x, 144, square(3)) + x), 1, square(1), 1)};
}

Values level_residuals(Sketch& s) {
  const Value stem = unsigned_levels(s.conv(s.input({s.size(2), 3, 45, s.size(27)}), 64, square(3)));
  const Value x = fake_quantised(ops::pool(Pool::Max, stem, square(3, 2)), 0.0067, DType::U8);
  const Value shortcut = signed_levels(level_conv(s, x, 128, square(1, 2)));
  const Value inner = signed_levels(call(Fn::Silu, level_conv(s, x, 32, square(3, 2))));
  return {level_conv(s, unsigned_levels(level_conv(s, inner, 128, square(1)) + shortcut), 24, square(3))};
}

Values level_skips(Sketch& s) {
  const Value skip =
      signed_levels(level_conv(s, signed_levels(s.image({s.size(2), 16, 14, 10})), 32, square(3)));
  const Value low = signed_levels(ops::pool(Pool::Max, skip, Window(2, {2, 2, 1, 0, 0})));
  const Value up = signed_levels(level_conv(s, low, 64, Window(2, {2, 2, 1, 0, 0}), 1, true));
  const Value smooth = ops::resize(level_conv(s, low, 16, square(1)), {{2, 14}, {3, 10}},
                                   {.interpolation = scalar::Interpolation::Linear});
  const Value joined = ops::concat({skip, up, signed_levels(smooth), s.image({skip.dim(0), 16, 14, 10})}, 1);
  return {level_conv(s, signed_levels(joined), 3, square(3))};
}

// Large enough for the widest vectors.
Values level_pools(Sketch& s) {
  const Value x = signed_levels(s.image({1, 32, 190, s.size(181)}));
  const Value pooled = ops::pool(Pool::Max, x, square(3));
  return {level_conv(s, fake_quantised(pooled, 0.0131), 8, square(1, 4)),
          level_conv(s, ops::pool(Pool::Max, unsigned_levels(pooled), square(3)), 8, square(1, 4))};
}

Values odd_levels(Sketch& s) {
  const Value x = fake_quantised(s.input({2, 13, 9, s.size(10)}), 0.0071, DType::U8, 119);
  const Value mixed = fake_quantised(level_conv(s, x, 24, square(3, 2)), 0.017, DType::I8, -31);
  const Value filtered = signed_levels(level_conv(s, mixed, 24, square(3), 24));
  return {level_conv(s, filtered, 12, square(3), 3),
          level_conv(s, filtered, 6, Window(2, {3, 2, 1, 1, 0}), 2, true)};
}

Values level_encoder(Sketch& s) {
  const Value x = signed_levels(s.input({s.size(2), s.size(37), 128}));
  const auto projected = [&] { return heads(level_linear(s, x, 128), 2); };
  const Value q = projected(), k = projected(), v = projected();
  const Value mixed =
      ops::reshape(ops::transpose(ops::attention(q, k, v, {}, 0.125F), {0, 2, 1, 3}), x.shape());
  const Value sum = level_linear(s, signed_levels(mixed), 128) + x;
  const Value normal = signed_levels(ops::normalize(sum, {2}, 1e-5F) * s.weights({128}) + s.weights({128}));
  return {level_linear(s, signed_levels(call(Fn::Gelu, level_linear(s, normal, 272))), 40)};
}

}  // namespace

Recipes quantised_layers() {
  return {{"conv_levels_every_tactic", every_level_tactic},
          {"conv_levels_residuals", level_residuals},
          {"conv_levels_skips", level_skips},
          {"conv_levels_pools", level_pools},
          {"conv_levels_odd", odd_levels},
          {"matmul_levels_encoder", level_encoder}};
}

}  // namespace kiln::sketching
