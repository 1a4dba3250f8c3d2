// Functions of each element, and reductions.
#include <cmath>

#include "ops/cumulative.h"
#include "passes/strides.h"
#include "train/call.h"

namespace kiln::train {
namespace {

Value select_where(const Value& condition, const Value& yes, const Value& no) {
  return ops::call(Fn::Where, {condition, yes, no});
}
Value is_less(const Value& a, const Value& b) { return ops::call(Fn::Less, {a, b}); }
Value truth(const Value& x) { return ops::cast(x, DType::Bool); }
Value negation(const Value& x) { return ops::call(Fn::Xor, {truth(x), ops::scalar(1, DType::Bool)}); }

/// A bound passes the gradient on, as in PyTorch.
Value clamped(const Value& x, const Value& low, const Value& high) {
  const Value raised = select_where(is_less(x, low), low, x);
  return select_where(is_less(high, raised), high, raised);
}

Value hard_sigmoid(const Value& x) {
  const auto of = [&](double value) { return ops::scalar(value, x.dtype()); };
  return clamped(x * of(1.0 / 6) + of(0.5), of(0), of(1));
}

/// A whole number that an integer type cannot hold widens it.
DType type_beside(DType dtype, double number) {
  if (is_float(dtype)) return dtype;
  if (number != std::trunc(number) || std::abs(number) > 0x1p62) return DType::F32;
  const bool fits = dtype != DType::Bool && Tensor::from_reals(dtype, {}, {number}).to_reals()[0] == number;
  return fits ? dtype : DType::I64;
}

/// Both operands in one type. With `as_floats`, that is a float.
Values pair_of(const Call& call, bool as_floats) {
  DType dtype = call.operands.size() == 2 ? promoted(call.x().dtype(), call.operands[1].dtype())
                                          : type_beside(call.x().dtype(), call.real(0));
  if (as_floats && !is_float(dtype)) dtype = DType::F32;
  if (call.operands.size() == 2) return {ops::cast(call.x(), dtype), ops::cast(call.operands[1], dtype)};
  const Value x = ops::cast(call.x(), dtype), number = ops::number(call.real(0), dtype);
  return call.integers.empty() || call.integer(0) == 0 ? Values{x, number} : Values{number, x};
}

Function binary(Fn fn) {
  return {1, 2, [fn](const Call& call) { return ops::call(fn, pair_of(call, fn == Fn::Div)); }};
}

Function logical(Fn fn) {
  return {2, 2, [fn](const Call& call) { return ops::call(fn, {truth(call.x()), truth(call.operands[1])}); }};
}

Function unary(Fn fn) {
  return {1, 1, [fn](const Call& call) {
            return ops::call(fn, {info_of(fn).domain == Domain::Real ? call.floats() : call.x()});
          }};
}

Function of_floats(Value (*define)(const Value& x, const Call& call)) {
  return {1, 1, [define](const Call& call) { return define(call.floats(), call); }};
}

Value power(const Call& call) {
  const Values pair = pair_of(call, false);
  const bool squares = call.operands.size() == 1 && pair[1]->constant && call.real(0) == 2;
  return squares ? pair[0] * pair[0] : ops::call(Fn::Pow, pair);
}

Value clamp(const Call& call) {
  const auto type_for = [&](double bound) {
    return std::isinf(bound) ? call.x().dtype() : type_beside(call.x().dtype(), bound);
  };
  const DType dtype = promoted(type_for(call.real(0)), type_for(call.real(1)));
  Value x = ops::cast(call.x(), dtype);
  if (const Value low = ops::number(call.real(0), dtype); call.real(0) != -INFINITY)
    x = select_where(is_less(x, low), low, x);
  if (const Value high = ops::number(call.real(1), dtype); call.real(1) != INFINITY)
    x = select_where(is_less(high, x), high, x);
  return x;
}

Value cast_to(const Call& call) {
  const std::optional<DType> dtype = dtype_from_onnx(call.integer(0));
  insist(dtype && !is_narrow(*dtype), "a variable cannot hold the element type {}", call.integer(0));
  return ops::cast(call.x(), dtype.value());
}

using Reducer = std::function<Value(const Value& x, const std::vector<int>& axes)>;

Function reduction(Reducer reducer) {
  return {1, 1, [reducer = std::move(reducer)](const Call& call) {
            const bool keeps = call.integer(0) != 0;
            const Value x =
                call.x().rank() == 0 && call.integers.size() == 1 ? ops::reshape(call.x(), {1}) : call.x();
            std::vector<int> axes;
            for (size_t i = 1; i < call.integers.size(); ++i) axes.push_back(call.axis(i));
            if (axes.empty()) axes = row_major_order(x.rank());
            std::ranges::sort(axes);
            insist(std::ranges::adjacent_find(axes) == axes.end(), "it lists an axis twice");
            Shape shape;
            for (int axis = 0; axis < call.x().rank(); ++axis) {
              const bool reduced = std::ranges::binary_search(axes, axis);
              if (keeps || !reduced) shape.push_back(reduced ? 1 : x.dim(axis));
            }
            return ops::reshape(reducer(x, axes), shape);
          }};
}

Value as_floats(const Value& x) { return ops::cast(x, is_float(x.dtype()) ? x.dtype() : DType::F32); }
Value as_summable(const Value& x) { return ops::cast(x, is_float(x.dtype()) ? x.dtype() : DType::I64); }

Function reduction(Reduce::Kind kind) {
  return reduction([kind](const Value& x, const std::vector<int>& axes) {
    if (kind <= Reduce::Product)
      return ops::reduce(kind, kind == Reduce::Mean ? as_floats(x) : as_summable(x), axes);
    for (const int axis : axes) insist(x.dim(axis) != 0, "axis {} is empty, and so has no extreme", axis);
    insist(kind < Reduce::ArgMax || axes.size() == 1, "it needs one axis");
    return ops::reduce(kind, x, axes);
  });
}

/// That of a sample, which divides by one less than the count.
Value variance(const Value& given, const std::vector<int>& axes) {
  const Value x = as_floats(given);
  Dim count = 1;
  for (const int axis : axes) count = count * x.dim(axis);
  const Value centred = x - ops::reduce(Reduce::Mean, x, axes);
  return ops::reduce(Reduce::Sum, centred * centred, axes) / ops::count(max(count - 1, 0), x.dtype());
}

}  // namespace

// clang-format off
Functions arithmetic_functions() {
  return {
    {"neg", unary(Fn::Neg)}, {"abs", unary(Fn::Abs)}, {"sign", unary(Fn::Sign)}, {"exp", unary(Fn::Exp)},
    {"log", unary(Fn::Log)}, {"sqrt", unary(Fn::Sqrt)}, {"erf", unary(Fn::Erf)}, {"floor", unary(Fn::Floor)},
    {"ceil", unary(Fn::Ceil)}, {"round", unary(Fn::Round)}, {"sin", unary(Fn::Sin)}, {"cos", unary(Fn::Cos)},
    {"tan", unary(Fn::Tan)}, {"tanh", unary(Fn::Tanh)}, {"is_nan", unary(Fn::IsNan)}, {"relu", unary(Fn::Relu)},
    {"sigmoid", unary(Fn::Sigmoid)}, {"silu", unary(Fn::Silu)}, {"softplus", unary(Fn::Softplus)},
    {"gelu", unary(Fn::Gelu)}, {"gelu_tanh", unary(Fn::GeluTanh)},
    {"hard_sigmoid", of_floats([](const Value& x, const Call&) { return hard_sigmoid(x); })},
    {"hard_swish", of_floats([](const Value& x, const Call&) { return x * hard_sigmoid(x); })},
    {"leaky_relu", of_floats([](const Value& x, const Call& call) {
       return select_where(is_less(ops::scalar(0, x.dtype()), x), x, x * ops::number(call.real(0), x.dtype()));
     })},
    {"elu", of_floats([](const Value& x, const Call& call) {
       const Value zero = ops::scalar(0, x.dtype()), is_positive = is_less(zero, x);
       const Value curve = ops::call(Fn::Expm1, {select_where(is_positive, zero, x)});
       return select_where(is_positive, x, curve * ops::number(call.real(0), x.dtype()));
     })},
    {"clamp", {1, 1, clamp}}, {"cast", {1, 1, cast_to}}, {"pow", {1, 2, power}},
    {"add", binary(Fn::Add)}, {"sub", binary(Fn::Sub)}, {"mul", binary(Fn::Mul)}, {"div", binary(Fn::Div)},
    {"maximum", binary(Fn::Max)}, {"minimum", binary(Fn::Min)}, {"equal", binary(Fn::Equal)},
    {"less", binary(Fn::Less)}, {"less_equal", binary(Fn::LessEqual)},
    {"not_equal", {1, 2, [](const Call& call) { return negation(ops::call(Fn::Equal, pair_of(call, false))); }}},
    {"logical_and", logical(Fn::And)}, {"logical_or", logical(Fn::Or)},
    {"logical_not", {1, 1, [](const Call& call) { return negation(call.x()); }}},
    {"where", {3, 3, [](const Call& call) {
       const DType dtype = promoted(call.operands[1].dtype(), call.operands[2].dtype());
       return select_where(truth(call.x()), ops::cast(call.operands[1], dtype), ops::cast(call.operands[2], dtype));
     }}},
    {"sum", reduction(Reduce::Sum)}, {"mean", reduction(Reduce::Mean)}, {"prod", reduction(Reduce::Product)},
    {"max", reduction(Reduce::Max)}, {"min", reduction(Reduce::Min)}, {"argmax", reduction(Reduce::ArgMax)},
    {"argmin", reduction(Reduce::ArgMin)}, {"var", reduction(variance)},
    {"std", reduction([](const Value& x, const std::vector<int>& axes) { return ops::call(Fn::Sqrt, {variance(x, axes)}); })},
    {"softmax", of_floats([](const Value& x, const Call& call) { return ops::softmax(x, call.axis(0)); })},
    {"log_softmax", of_floats([](const Value& x, const Call& call) { return ops::softmax(x, call.axis(0), true); })},
    {"cumsum", {1, 1, [](const Call& call) {
       Cumulative sums;
       sums.axis = call.axis(0);
       return apply_op(std::move(sums), {as_summable(call.x())});
     }}},
  };
}
// clang-format on

}  // namespace kiln::train
