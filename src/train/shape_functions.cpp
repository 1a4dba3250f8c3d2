// Functions that only rearrange elements.
#include "ops/require.h"
#include "passes/strides.h"
#include "train/call.h"
#include "train/trace.h"

namespace kiln::train {
namespace {

/// A size that the user read from the same axis of an example stays symbolic.
Dim size_like(int64_t given, const Value& x, int axis) {
  insist(given >= 0, "a size cannot be {}", given);
  return axis >= 0 && axis < x.rank() && example_of(x.dim(axis)) == given ? x.dim(axis) : given;
}

Value reshaped_to(const Call& call) {
  const Extents& given = call.integers;
  const Dim count = element_count(call.x().shape());
  const auto open = std::ranges::find(given, -1) - given.begin();
  insist(std::ranges::count(given, -1) <= 1, "only one size may be -1");
  Shape shape;
  for (int axis = 0; axis < std::ssize(given); ++axis)
    shape.push_back(axis == open ? 1 : size_like(given[axis], call.x(), axis));
  const int64_t listed = example_of(element_count(shape));
  const bool fits =
      open < std::ssize(given) ? listed > 0 && example_of(count) % listed == 0 : listed == example_of(count);
  insist(fits, "its {} elements do not make the shape {}", count, to_text(given));
  if (open < std::ssize(given)) shape[open] = floor_div(count, element_count(shape));
  return ops::reshape(call.x(), shape);
}

Value expanded_to(const Call& call) {
  const int added = static_cast<int>(call.integers.size()) - call.x().rank();
  Shape shape;
  for (const int64_t size : call.integers) {
    const int axis = static_cast<int>(shape.size()) - added;
    shape.push_back(size == -1 && axis >= 0 ? call.x().dim(axis) : size_like(size, call.x(), axis));
  }
  return ops::expand(call.x(), shape);
}

Value permuted(const Call& call) {
  std::vector<int> axes;
  for (size_t i = 0; i < call.integers.size(); ++i) axes.push_back(call.axis(i));
  insist(std::ranges::is_permutation(axes, row_major_order(call.x().rank())), "{} does not list each axis once",
         to_text(call.integers));
  return ops::transpose(call.x(), axes);
}

Value axes_swapped(const Call& call) {
  std::vector<int> axes = row_major_order(call.x().rank());
  std::swap(axes[call.axis(0)], axes[call.axis(1)]);
  return ops::transpose(call.x(), axes);
}

Value flattened(const Call& call) {
  if (call.x().rank() == 0) return ops::reshape(call.x(), {1});
  insist(call.axis(0) <= call.axis(1), "the first axis comes after the last");
  Shape shape = call.x().shape();
  const auto first = shape.begin() + call.axis(0), end = shape.begin() + call.axis(1) + 1;
  *first = element_count(Shape(first, end));
  shape.erase(first + 1, end);
  return ops::reshape(call.x(), shape);
}

Value without_axis(const Value& x, int axis) {
  insist(example_of(x.dim(axis)) == 1, "axis {} has the size {}, not 1", axis, x.dim(axis));
  Shape shape = x.shape();
  shape.erase(shape.begin() + axis);
  return ops::reshape(x, shape);
}

Value with_axis(const Value& x, int axis) {
  Shape shape = x.shape();
  shape.insert(shape.begin() + axis, 1);
  return ops::reshape(x, shape);
}

Value joined_along(Values parts, int axis) {
  DType dtype = parts[0].dtype();
  for (const Value& part : parts) dtype = promoted(dtype, part.dtype());
  for (Value& part : parts) part = ops::cast(part, dtype);
  return ops::concat(std::move(parts), axis);
}

Value stacked(const Call& call) {
  const int axis = call.axis(0, call.x().rank() + 1);
  Values parts;
  for (const Value& part : call.operands) {
    insist(part.rank() == call.x().rank(), "its operands must have one shape");
    parts.push_back(with_axis(part, axis));
  }
  return joined_along(parts, axis);
}

/// As in Python, a bound past either end stands for that end.
Value sliced_by(const Call& call) {
  const int axis = call.axis(0);
  const Dim& size = call.x().dim(axis);
  const int64_t step = call.integer(3), example = example_of(size);
  insist(step >= 1, "the step must be positive, but is {}", step);
  const auto bound = [&](int64_t given) -> Dim {
    if (given > -example && given < example) return given < 0 ? size + given : given;
    const int64_t farthest = std::max(example, Dim::kLargestSymbol);
    if (given >= farthest || given <= -farthest) return given < 0 ? 0 : size;
    // It is past the end of an export's example, but another input may be longer.
    return given < 0 ? max(size + given, 0) : min(size, given);
  };
  // A bound that takes in just the whole example is taken for the size, read as a number.
  const Dim start = call.integer(1) == -example ? 0 : bound(call.integer(1));
  Dim span = (call.integer(2) == example ? size : bound(call.integer(2))) - start;
  if (example_of(span) <= 0) span = max(span, 0);
  const int64_t stride = std::min(step, Dim::kLargestSymbol);
  return ops::slice(call.x(), axis, start, ceil_div(span, stride), stride);
}

Value selected(const Call& call) {
  const int axis = call.axis(0);
  const Dim& size = call.x().dim(axis);
  const int64_t index = call.integer(1);
  insist(index >= -example_of(size) && index < example_of(size), "there is no index {} on axis {}", index,
         axis);
  return without_axis(ops::slice(call.x(), axis, index < 0 ? size + index : index, 1), axis);
}

Value indices_of(const Call& call) {
  const Value& indices = call.operands[1];
  insist(!is_float(indices.dtype()) && indices.dtype() != DType::Bool, "the indices must be integers");
  return ops::cast(indices, indices.dtype() == DType::I32 ? DType::I32 : DType::I64);
}

/// A negative token or label is a mistake, such as a mark for padding, and must not count from the end.
/// ONNX has no way to refuse one.
Value indices_from_zero(const Call& call, const Dim& size) {
  if (const Trace* trace = Trace::current(); trace && trace->kind() == Trace::Kind::Export)
    return indices_of(call);
  const Value given = ops::cast(indices_of(call), DType::I64);
  const Value end = ops::cast(ops::count(size, DType::F64), DType::I64);
  const Value valid =
      ops::require(ops::call(Fn::And, {ops::call(Fn::LessEqual, {ops::scalar(0, DType::I64), given}),
                                       ops::call(Fn::Less, {given, end})}),
                   ErrorCode::InvalidArgument, fmt::format("an index is not from 0 to {}", size - 1));
  return ops::call(Fn::Where, {valid, given, end});
}

Value embedded(const Call& call) {
  insist(call.x().rank() == 2, "the table must be [rows, size]");
  return ops::take(call.x(), indices_from_zero(call, call.x().dim(0)), 0);
}

Value gathered(const Call& call) {
  return ops::gather_elements(call.x(), indices_from_zero(call, call.x().dim(call.axis(0))), call.axis(0));
}

Value padded_by(const Call& call) {
  const int rank = call.x().rank(), count = static_cast<int>(call.integers.size());
  insist(count % 2 == 0 && count <= 2 * rank, "it needs a pair of pads for each of at most {} axes", rank);
  Shape before(rank), after(rank);
  for (int i = 0; i < count; ++i) (i % 2 == 0 ? before : after)[rank - 1 - i / 2] = call.integer(i);
  return ops::pad(call.x(), before, after, scalar::PadMode::Constant,
                  ops::number(call.real(0), call.x().dtype()));
}

}  // namespace

// clang-format off
Functions shape_functions() {
  return {
    {"reshape", {1, 1, reshaped_to}}, {"expand", {1, 1, expanded_to}}, {"permute", {1, 1, permuted}},
    {"transpose", {1, 1, axes_swapped}}, {"flatten", {1, 1, flattened}}, {"stack", {1, SIZE_MAX, stacked}},
    {"slice", {1, 1, sliced_by}}, {"select", {1, 1, selected}}, {"pad", {1, 1, padded_by}},
    {"squeeze", {1, 1, [](const Call& call) { return without_axis(call.x(), call.axis(0)); }}},
    {"unsqueeze", {1, 1, [](const Call& call) { return with_axis(call.x(), call.axis(0, call.x().rank() + 1)); }}},
    {"concat", {1, SIZE_MAX, [](const Call& call) { return joined_along(call.operands, call.axis(0)); }}},
    {"take", {2, 2, [](const Call& call) { return ops::take(call.x(), indices_of(call), call.axis(0)); }}},
    {"gather", {2, 2, gathered}}, {"embedding", {2, 2, embedded}},
    {"flip", {1, 1, [](const Call& call) {
       const Dim& size = call.x().dim(call.axis(0));
       return size == 0 ? call.x() : ops::slice(call.x(), call.axis(0), size - 1, size, -1);
     }}},
  };
}
// clang-format on

}  // namespace kiln::train
