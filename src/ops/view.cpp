#include "ops/view.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>

#include "ops/host.h"
#include "ops/rules.h"

namespace kiln {
namespace {

std::vector<int> identity_order(int rank) {
  std::vector<int> order(rank);
  std::iota(order.begin(), order.end(), 0);
  return order;
}

void check_permutation(const std::vector<int>& permutation, int rank) {
  rules::require(std::ranges::is_permutation(permutation, identity_order(rank)),
                 "[{}] is not an order for the axes of a tensor of rank {}", fmt::join(permutation, ", "),
                 rank);
}

/// The primitive of `x`, if it is a `T` that can be bypassed without losing a guard.
template <class T>
const T* bypassable(const Value& x) {
  return x->guards.empty() && x.as<T>() && x.input(0).dtype() == x.dtype() ? x.as<T>() : nullptr;
}

}  // namespace

std::string Reshape::name() const { return "reshape"; }

TensorType Reshape::infer(const Values& inputs, Guards& guards) const {
  rules::operand_count(*this, inputs, 1);
  rules::sizes(shape, guards);
  guards.equal(element_count(inputs[0].shape()), element_count(shape),
               fmt::format("the element counts of {} and {}", to_text(inputs[0].shape()), to_text(shape)));
  return {inputs[0].dtype(), shape};
}

void Reshape::reference(const Operands& operands) const {
  const TensorView& x = operands.inputs[0];
  const Tensor dense(x.dtype, x.shape);
  copy(x, dense.view());
  copy(Tensor(x.dtype, operands.output.shape, dense.data(), nullptr).view(), operands.output);
}

std::string Transpose::name() const { return "transpose"; }

TensorType Transpose::infer(const Values& inputs, Guards&) const {
  rules::operand_count(*this, inputs, 1);
  check_permutation(permutation, inputs[0].rank());
  Shape shape;
  for (const int axis : permutation) shape.push_back(inputs[0].dim(axis));
  return {inputs[0].dtype(), shape};
}

void Transpose::reference(const Operands& operands) const {
  copy(host::permuted(operands.inputs[0], permutation), operands.output);
}

std::string Slice::name() const { return "slice"; }

TensorType Slice::infer(const Values& inputs, Guards& guards) const {
  rules::operand_count(*this, inputs, 1);
  rules::axis(name(), axis, inputs[0].rank());
  rules::require(step != 0, "a slice's step cannot be zero");
  guards.at_least(length, 0, "the slice's length");

  // An empty slice may start anywhere.
  const Dim present = length.lowest() >= 1 ? Dim(1) : min(length, 1);
  const Dim last = start + (length - 1) * step;
  guards.at_least(present * (step > 0 ? start : last), 0, "the slice's lowest index");
  guards.at_least(inputs[0].dim(axis), present * ((step > 0 ? last : start) + 1),
                  fmt::format("the size of sliced axis {}", axis));
  Shape shape = inputs[0].shape();
  shape[axis] = length;
  return {inputs[0].dtype(), shape};
}

void Slice::reference(const Operands& operands) const {
  const int64_t first = start.evaluate(operands.bindings);
  copy(host::sliced(operands.inputs[0], axis, first, operands.output.shape[axis], step), operands.output);
}

std::string Expand::name() const { return "expand"; }

TensorType Expand::infer(const Values& inputs, Guards& guards) const {
  rules::operand_count(*this, inputs, 1);
  rules::sizes(shape, guards);
  rules::broadcasts_to("the operand", inputs[0].shape(), shape, guards);
  return {inputs[0].dtype(), shape};
}

void Expand::reference(const Operands& operands) const {
  copy(operands.inputs[0].broadcast_to(operands.output.shape), operands.output);
}

std::string Concat::name() const { return "concat"; }

TensorType Concat::infer(const Values& inputs, Guards& guards) const {
  rules::operand_count(*this, inputs, 1, SIZE_MAX);
  rules::same_type(name(), inputs);
  rules::axis(name(), axis, inputs[0].rank());
  Shape shape = inputs[0].shape();
  for (const Value& part : std::span(inputs).subspan(1)) {
    rules::require(part.rank() == inputs[0].rank(), "cannot join shapes {} and {}, whose ranks differ",
                   to_text(inputs[0].shape()), to_text(part.shape()));
    for (int i = 0; i < part.rank(); ++i) {
      shape[i] = i == axis ? shape[i] + part.dim(i)
                           : guards.equal(shape[i], part.dim(i), fmt::format("the parts' sizes on axis {}", i));
    }
  }
  return {inputs[0].dtype(), shape};
}

void Concat::reference(const Operands& operands) const {
  int64_t start = 0;
  for (const TensorView& part : operands.inputs) {
    copy(part, host::sliced(operands.output, axis, start, part.shape[axis]));
    start += part.shape[axis];
  }
}

bool is_view(const Value& value) {
  return value.as<Reshape>() || value.as<Transpose>() || value.as<Slice>() || value.as<Expand>();
}

namespace ops {

Value reshape(const Value& x, Shape shape) {
  if (shape == x.shape()) return x;
  if (bypassable<Reshape>(x)) return reshape(x.input(0), std::move(shape));
  Reshape op;
  op.shape = std::move(shape);
  return apply_op(std::move(op), {x});
}

Value transpose(const Value& x, std::vector<int> permutation) {
  check_permutation(permutation, x.rank());
  if (std::ranges::is_sorted(permutation)) return x;
  if (const auto* inner = bypassable<Transpose>(x)) {
    for (int& axis : permutation) axis = inner->permutation[axis];
    return transpose(x.input(0), std::move(permutation));
  }
  Transpose op;
  op.permutation = std::move(permutation);
  return apply_op(std::move(op), {x});
}

Value transpose_matrices(const Value& x) {
  rules::require(x.rank() >= 2, "a tensor of shape {} holds no matrices to transpose", to_text(x.shape()));
  std::vector<int> order = identity_order(x.rank());
  std::swap(order[x.rank() - 2], order[x.rank() - 1]);
  return transpose(x, std::move(order));
}

Value slice(const Value& x, int axis, Dim start, Dim length, int64_t step) {
  Slice op;
  op.axis = axis;
  op.start = length == 0 ? 0 : std::move(start);
  op.step = step != 0 && length.highest() <= 1 ? 1 : step;
  op.length = std::move(length);
  Value result = apply_op(op, {x});
  if (op.start == 0 && op.step == 1 && op.length == x.dim(axis)) return x;
  const auto* inner = bypassable<Slice>(x);
  if (!inner || inner->axis != axis || !result->guards.empty()) return result;
  return slice(x.input(0), axis, inner->start + op.start * inner->step, op.length,
               (Dim(op.step) * inner->step).constant());
}

Value expand(const Value& x, Shape shape) {
  if (shape == x.shape()) return x;
  Expand op;
  op.shape = std::move(shape);
  return apply_op(std::move(op), {x});
}

Value concat(Values parts, int axis) {
  Concat op;
  op.axis = axis;
  const auto is_empty = [&](const Value& part) {
    return axis >= 0 && axis < part.rank() && part.dim(axis) == 0;
  };
  if (!std::ranges::all_of(parts, is_empty)) std::erase_if(parts, is_empty);
  Value result = apply_op(std::move(op), parts);
  return parts.size() == 1 ? parts[0] : result;
}

}  // namespace ops
}  // namespace kiln
