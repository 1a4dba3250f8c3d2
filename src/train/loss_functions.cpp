#include "ops/require.h"
#include "passes/strides.h"
#include "train/call.h"

namespace kiln::train {
namespace {

enum class Reduction { Mean, Sum, None };

Reduction reduction_of(const Call& call) {
  insist(call.integer(0) >= 0 && call.integer(0) <= 2, "there is no reduction {}", call.integer(0));
  return static_cast<Reduction>(call.integer(0));
}

Value reduced(const Value& losses, Reduction reduction, const Value& count) {
  return reduction == Reduction::None  ? losses
         : reduction == Reduction::Sum ? total(losses)
                                       : total(losses) / count;
}

Value reduced(const Value& losses, const Call& call) {
  return reduced(losses, reduction_of(call), ops::count(element_count(losses.shape()), losses.dtype()));
}

Extents example_shape(const Shape& shape) {
  Extents sizes;
  for (const Dim& size : shape) sizes.push_back(example_of(size));
  return sizes;
}

/// Broadcasting [N] against [N, 1] would give a wrong loss, and no error.
Value target_like(const Value& x, const Value& target) {
  insist(example_shape(target.shape()) == example_shape(x.shape()), "the target must have the shape {}",
         to_text(x.shape()));
  return ops::cast(target, x.dtype());
}

struct Labels {
  Value hot;      ///< Whether each element along the axis of classes is the label.
  Value counted;  ///< With that axis of size 1.
};

/// `classes` already has that axis, of size 1.
Labels labels_of(const Value& classes, int axis, const Dim& count, std::optional<int64_t> ignored) {
  insist(!is_float(classes.dtype()), "the classes must be integers");
  const Value given = ops::cast(classes, DType::I64);
  const auto of = [](const Dim& value) { return ops::cast(ops::count(value, DType::F64), DType::I64); };
  const Value known = ops::call(Fn::And, {ops::call(Fn::LessEqual, {ops::scalar(0, DType::I64), given}),
                                          ops::call(Fn::Less, {given, of(count)})});
  const Value skipped = ignored ? ops::call(Fn::Equal, {given, of(*ignored)}) : ops::scalar(0, DType::Bool);
  const Value valid = ops::require(ops::call(Fn::Or, {known, skipped}), ErrorCode::InvalidArgument,
                                   fmt::format("a class is not from 0 to {}", count - 1));
  const Value counted = ops::call(Fn::Xor, {valid, skipped});
  // Floats compare more quickly, and are exact up to here.
  const DType dtype = count.highest() <= 0x1p24 ? DType::F32 : DType::F64;
  const Value label = ops::call(Fn::Where, {counted, ops::cast(given, dtype), ops::scalar(-1, dtype)});
  Shape line(classes.rank() - axis, 1);
  line[0] = count;
  return {ops::call(Fn::Equal, {label, ops::reshape(ops::cast(ops::iota(count), dtype), line)}), counted};
}

Labels labels_for(const Value& logits, const Value& classes, std::optional<int64_t> ignored) {
  Shape shape = logits.shape();
  shape.erase(shape.begin() + 1);
  insist(example_shape(classes.shape()) == example_shape(shape),
         "the classes must have the shape {}, which is the logits' without axis 1", to_text(shape));
  shape.insert(shape.begin() + 1, 1);
  return labels_of(ops::reshape(classes, shape), 1, logits.dim(1), ignored);
}

Value logits_of(const Call& call) {
  insist(call.x().rank() >= 2 && is_float(call.x().dtype()), "the logits must be floats of shape [N, C, ...]");
  return call.x();
}

Value cross_entropy(const Call& call) {
  const Value logits = logits_of(call), target = call.operands[1];
  const DType dtype = logits.dtype();
  const double smoothing = call.real(0);
  insist(smoothing >= 0 && smoothing <= 1, "the label smoothing must be from 0 to 1, not {}", smoothing);
  const auto weighted = [&](const Value& x) {
    return call.optional(2) ? x * per_channel(ops::cast(call.operands[2], dtype), logits) : x;
  };

  const bool is_soft = is_float(target.dtype());
  insist(!is_soft || target.rank() == logits.rank(),
         "the classes must be integers, or else probabilities of the logits' shape");
  const Labels labels = is_soft ? Labels() : labels_for(logits, target, call.integer(1));
  const Value truth = is_soft ? target_like(logits, target) : ops::cast(labels.hot, dtype);
  Value shares = truth;
  if (smoothing > 0) {
    const Value even = ops::number(smoothing, dtype) / ops::count(logits.dim(1), dtype);
    shares =
        truth * ops::number(1 - smoothing, dtype) + (is_soft ? even : even * ops::cast(labels.counted, dtype));
  }
  shares = weighted(shares);

  // A class that is masked with minus infinity, and has no share, costs nothing.
  const Value zero = ops::scalar(0, dtype), logs = ops::softmax(logits, 1, true);
  const Value terms = zero - shares * ops::call(Fn::Where, {ops::call(Fn::Equal, {shares, zero}), zero, logs});
  Shape shape = logits.shape();
  shape.erase(shape.begin() + 1);
  if (reduction_of(call) == Reduction::None) return ops::reshape(ops::reduce(Reduce::Sum, terms, {1}), shape);
  if (is_soft) return reduced(terms, reduction_of(call), ops::count(element_count(shape), dtype));
  return reduced(terms, reduction_of(call),
                 total(call.optional(2) ? weighted(truth) : ops::cast(labels.counted, dtype)));
}

Value mean_squared_error(const Call& call) {
  const Value x = call.floats(), difference = x - target_like(x, call.operands[1]);
  return reduced(difference * difference, call);
}

Value binary_cross_entropy(const Call& call) {
  const Value x = call.floats(), target = target_like(x, call.operands[1]);
  const Value for_false = (ops::scalar(1, x.dtype()) - target) * ops::call(Fn::Softplus, {x});
  Value for_true = target * ops::call(Fn::Softplus, {ops::call(Fn::Neg, {x})});
  if (call.optional(2)) for_true = for_true * ops::expand(ops::cast(call.operands[2], x.dtype()), x.shape());
  return reduced(for_false + for_true, call);
}

Value dice(const Call& call) {
  const Value logits = logits_of(call), target = call.operands[1];
  const DType dtype = logits.dtype();
  const bool is_binary = target.rank() == logits.rank();
  insist(is_binary || logits.dim(1) != 1, "one channel of logits needs a target of the same shape");
  const Value found = is_binary ? ops::call(Fn::Sigmoid, {logits}) : ops::softmax(logits, 1);
  const Value truth =
      is_binary ? target_like(logits, target) : ops::cast(labels_for(logits, target, {}).hot, dtype);
  std::vector<int> axes = row_major_order(logits.rank());
  axes.erase(axes.begin() + 1);
  const Value smoothing = ops::number(call.real(0), dtype),
              both = ops::reduce(Reduce::Sum, found * truth, axes);
  const Value scores = (both + both + smoothing) / (ops::reduce(Reduce::Sum, found + truth, axes) + smoothing);
  return ops::scalar(1, dtype) - total(scores) / ops::count(logits.dim(1), dtype);
}

Value one_hot(const Call& call) {
  insist(call.integer(0) >= 1, "there must be at least one class");
  Shape shape = call.x().shape();
  shape.emplace_back(1);
  return ops::cast(labels_of(ops::reshape(call.x(), shape), call.x().rank(), call.integer(0), {}).hot,
                   DType::I64);
}

}  // namespace

Functions loss_functions() {
  return {{"cross_entropy", {2, 3, cross_entropy}},
          {"mse", {2, 2, mean_squared_error}},
          {"bce_with_logits", {2, 3, binary_cross_entropy}},
          {"dice", {2, 2, dice}},
          {"one_hot", {1, 1, one_hot}}};
}

}  // namespace kiln::train
