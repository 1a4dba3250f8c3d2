// The kernel cases that only gradients reach.
#include "ops/formula_sum.h"
#include "ops/gradient.h"
#include "ops/window_gradients.h"
#include "support/sketch.h"

namespace kiln::sketching {
namespace {

Value weight_sums(Sketch& s, const Value& x, int64_t filters, const Window& window, int64_t groups,
                  int64_t parts, DType dtype = DType::F32) {
  Shape shape = ops::pool(Pool::Max, x, window).shape();
  shape[1] = filters;
  WeightGradient op;
  op.window = window;
  op.groups = groups;
  op.parts = parts;
  // As in mixed precision, the sums are F32 whatever the operands are.
  const Value upstream = s.image(shape, dtype);
  const Value sums = apply_op(std::move(op), {x, ops::cast(upstream, x.dtype())});
  return rebuild(sums, {x, upstream}, compute_type(dtype));
}

Values wide_weight_sums(Sketch& s) {
  const Value halves = s.image({s.size(3), 24, s.size(11), 13}, DType::F16);
  return {ops::transpose(weight_sums(s, halves, 136, square(3), 1, 3, DType::F16), {0, 1, 3, 4, 2}),
          weight_sums(s, halves, 48, {{2, 3, 2, 1, 4}, {1, 2, 1, 0, 0}}, 3, 1, DType::F16),
          weight_sums(s, s.input({2, 3, 23, 30}), 64, square(7, 2), 1, 2, DType::F16),
          weight_sums(s, s.image({3, 20, 19, 17}), 68, square(3), 1, 1),
          weight_sums(s, s.input({s.size(333), 50, 1}), 10, Window(1), 1, 5)};
}

Values narrow_weight_sums(Sketch& s) {
  const Value x = s.image({s.size(2), 6, 37, s.size(41)});
  return {weight_sums(s, x, 6, square(3, 2), 6, 1), weight_sums(s, x, 12, square(3), 6, 4),
          weight_sums(s, x, 5, {{3, 1, 2, 0, 3}, {2, 1, 1, 1, 0}}, 1, 1),
          weight_sums(s, s.input({2, 3, 4, 5, 6}), 4, {{2, 1, 1, 1, 0}, {3, 2, 1, 1, 1}, {1}}, 1, 1),
          weight_sums(s, s.input({2, 3, 9}, DType::F64), 4, {{3}}, 1, 1, DType::F64)};
}

Values pool_gradients(Sketch& s) {
  // Rounding makes ties.
  const Value x = call(Fn::Round, s.image({s.size(2), 24, s.size(13), 10}) * ops::scalar(3, DType::F32));
  const auto back = [&](const Value& pooled) { return ops::pool_gradient(pooled, s.image(pooled.shape())); };
  return {channels_last(back(ops::pool(Pool::Max, x, square(3, 2)))),
          back(ops::pool(Pool::Max, s.input({2, 3, 17}), {{4, 3, 2, 2, 1}}, true)),
          channels_last(back(ops::pool(Pool::Average, x, square(3, 2), true))),
          back(ops::pool(Pool::PaddedAverage, x, {{2, 2, 1, 1, 0}, {4, 3, 1, 1, 1}}, true))};
}

Values formula_sums(Sketch& s) {
  const auto sum = [](const Value& a, const Value& b, const std::vector<int>& axes, bool averages) {
    FormulaSum op;
    op.expr = (ops::cast(a, DType::F32) * b).as<Map>()->expr;
    op.axes = axes;
    op.averages = averages;
    return apply_op(std::move(op), {a, ops::expand(b, a.shape())});
  };
  const Value x = s.image({s.size(3), 40, 9, 31}, DType::F16);
  return {sum(x, s.input({40, 1, 1}), {2, 3}, true), sum(x, s.image(x.shape()), {0, 2}, false),
          sum(s.input({7, 1300}), s.input({1300}), {1}, false),
          sum(s.input({33, 5}), s.input({}), {0, 1}, true)};
}

Values computed_filters(Sketch& s) {
  const Value x = s.image({s.size(2), 16, 9, 12});
  const Value y = ops::conv(x, s.input({24, 16, 3, 3}), square(3, 2));
  return {y, gradients(y, s.image(y.shape()), {x})[0]};
}

}  // namespace

Recipes gradient_layers() {
  return {{"weight_gradient_wide", wide_weight_sums},
          {"weight_gradient_narrow", narrow_weight_sums},
          {"formula_sum", formula_sums},
          {"pool_gradient", pool_gradients},
          {"conv_computed_filters", computed_filters}};
}

}  // namespace kiln::sketching
