// Products, windows and normalisation.
#include <cmath>

#include "passes/strides.h"
#include "train/call.h"

namespace kiln::train {
namespace {

void insist_on_one_float_type(const Call& call) {
  for (const Value& operand : call.operands) {
    insist(is_float(operand.dtype()) && operand.dtype() == call.x().dtype(),
           "the operands must be floats of one type; convert them first");
  }
}

/// A vector is a row on the left and a column on the right.
Value product_of(const Value& a, const Value& b) {
  insist(a.rank() >= 1 && b.rank() >= 1, "each operand needs at least one axis");
  const Value product = ops::matmul(a.rank() == 1 ? ops::reshape(a, {1, a.dim(0)}) : a,
                                    b.rank() == 1 ? ops::reshape(b, {b.dim(0), 1}) : b);
  Shape shape = product.shape();
  if (a.rank() == 1) shape.erase(shape.end() - 2);
  if (b.rank() == 1) shape.pop_back();
  return ops::reshape(product, shape);
}

Value linear(const Call& call) {
  insist_on_one_float_type(call);
  const Value &weight = call.operands[1], bias = call.optional(2);
  insist(weight.rank() == 2, "the weight must be [outputs, inputs]");
  insist(call.x().rank() >= 1 && example_of(call.x().dim(-1)) == example_of(weight.dim(1)),
         "the input's last axis must have {} features", weight.dim(1));
  insist(!bias || bias.shape() == Shape{weight.dim(0)}, "the bias must have an element for each output");
  const Value product = product_of(call.x(), ops::transpose_matrices(weight));
  return bias ? product + bias : product;
}

/// The number of spatial axes, for each of which there are `each` integers after the first `skipped`.
int spatial_rank(const Call& call, int skipped, int each) {
  const auto count = static_cast<int>(call.integers.size()) - skipped;
  insist(count >= each && count % each == 0, "it needs {} integers for each spatial axis", each);
  insist(call.x().rank() == count / each + 2, "the input must have a batch axis, a channel axis and {} more",
         count / each);
  return count / each;
}

int64_t padding_of(const Call& call, size_t index) {
  insist(call.integer(index) >= 0 && call.integer(index) <= INT32_MAX, "the padding cannot be {}",
         call.integer(index));
  return call.integer(index);
}

Value convolution(const Call& call, bool transposed) {
  insist_on_one_float_type(call);
  const int each = transposed ? 4 : 3, axes = spatial_rank(call, 1, each);
  const Value &weight = call.operands[1], bias = call.optional(2);
  insist(weight.rank() == axes + 2, "the weight must have as many axes as the input");
  Window window;
  for (int axis = 0; axis < axes; ++axis) {
    const size_t first = 1 + axis * each;
    const int64_t padding = padding_of(call, first + 1);
    window.push_back({weight.dim(axis + 2).constant(), call.integer(first), call.integer(first + 2), padding,
                      padding - (transposed ? padding_of(call, first + 3) : 0)});
  }
  const Value y = (transposed ? ops::conv_transpose : ops::conv)(call.x(), weight, window, call.integer(0));
  return bias ? y + per_channel(bias, y) : y;
}

Value pooled(const Call& call, Pool::Kind kind) {
  Window window;
  for (size_t first = 0; std::ssize(window) < spatial_rank(call, 0, 3); first += 3) {
    const int64_t size = call.integer(first), padding = padding_of(call, first + 2);
    insist(padding <= size / 2, "the padding, {}, is more than half of the window, {}", padding, size);
    window.push_back({size, call.integer(first + 1), 1, padding, padding});
  }
  return ops::pool(kind, call.x(), window);
}

Value adaptively_pooled(const Call& call) {
  const int rank = spatial_rank(call, 0, 1) + 2;
  Value x = call.floats();
  std::vector<int> axes = row_major_order(rank);
  if (std::ranges::count(call.integers, 1) == rank - 2)
    return ops::reduce(Reduce::Mean, x, {axes.begin() + 2, axes.end()});
  for (int axis = 2; axis < rank; ++axis) {
    const int64_t in = x.dim(axis).constant(), out = call.integer(axis - 2);
    insist(in >= 1 && out >= 1 && out <= 1 << 16, "it cannot pool {} elements into {}", in, out);
    std::vector<double> shares(in * out);
    for (int64_t column = 0; column < out; ++column) {
      const int64_t first = column * in / out, end = ((column + 1) * in + out - 1) / out;
      for (int64_t row = first; row < end; ++row)
        shares[row * out + column] = 1 / static_cast<double>(end - first);
    }
    std::swap(axes[axis], axes.back());
    x = ops::transpose(
        ops::matmul(ops::transpose(x, axes), ops::constant(Tensor::from_reals(x.dtype(), {in, out}, shares))),
        axes);
    std::swap(axes[axis], axes.back());
  }
  return x;
}

/// A dynamic size needs a factor with which no runtime's product is rounded.
Dim scaled_size(const Dim& size, double factor) {
  constexpr int64_t kFinestDivisor = 256;
  for (int64_t divisor = 1; divisor <= kFinestDivisor; divisor *= 2) {
    const double times = factor * static_cast<double>(divisor);
    if (times == std::trunc(times)) return floor_div(size * static_cast<int64_t>(times), divisor);
  }
  insist(size.is_constant(), "the dynamic size {} needs a factor that is a multiple of 1/{}, not {}", size,
         kFinestDivisor, factor);
  return static_cast<int64_t>(static_cast<double>(size.constant()) * factor);
}

/// The sizes, if there are any, come after the first `skipped` integers.
Value upsampled(const Call& call, size_t skipped, const scalar::Resampling& how) {
  const Value& x = call.x();
  const size_t count = call.reals.empty() ? call.integers.size() - skipped : call.reals.size();
  insist(count >= 1 && std::cmp_equal(count + 2, x.rank()),
         "it needs a size or a factor for each axis after the batch and the channels");
  std::vector<Resize::Axis> axes;
  for (int axis = 2; axis < x.rank(); ++axis) {
    const Dim& in = x.dim(axis);
    if (call.reals.empty()) {
      axes.push_back({axis, call.integer(skipped + axis - 2)});
    } else {
      const double factor = call.real(axis - 2);
      insist(factor > 0 && factor <= 1 << 16, "a factor cannot be {}", factor);
      axes.push_back({axis, scaled_size(in, factor), static_cast<float>(factor)});
    }
    insist(example_of(in) >= 1 && example_of(axes.back().size) >= 1, "axis {} would be empty", axis);
  }
  return ops::resize(x, axes, how);
}

Value layer_norm(const Call& call) {
  insist_on_one_float_type(call);
  const int rank = call.x().rank();
  const int64_t count = call.integer(0);
  insist(count >= 1 && count <= rank, "it cannot normalise the last {} of {} axes", count, rank);
  const Shape normalised(call.x().shape().end() - count, call.x().shape().end());
  for (const Value& factor : std::span(call.operands).subspan(1))
    insist(factor.shape() == normalised, "the weight and the bias must be {}, as the input's last axes are",
           to_text(normalised));
  const std::vector<int> axes = row_major_order(rank);
  Value y = ops::normalize(call.x(), {axes.end() - count, axes.end()}, static_cast<float>(call.real(0)));
  if (call.optional(1)) y = y * call.operands[1];
  return call.optional(2) ? y + call.operands[2] : y;
}

}  // namespace

// clang-format off
Functions layer_functions() {
  using scalar::Alignment, scalar::Interpolation;
  return {
    {"matmul", {2, 2, [](const Call& call) { return product_of(call.x(), call.operands[1]); }}},
    {"linear", {2, 3, linear}}, {"layer_norm", {1, 3, layer_norm}},
    {"conv", {2, 3, [](const Call& call) { return convolution(call, false); }}},
    {"conv_transpose", {2, 3, [](const Call& call) { return convolution(call, true); }}},
    {"max_pool", {1, 1, [](const Call& call) { return pooled(call, Pool::Max); }}},
    {"average_pool", {1, 1, [](const Call& call) { return pooled(call, Pool::PaddedAverage); }}},
    {"adaptive_average_pool", {1, 1, adaptively_pooled}},
    {"upsample_nearest", {1, 1, [](const Call& call) {
       return upsampled(call, 0, {Interpolation::Nearest, Alignment::Asymmetric, scalar::Rounding::Floor});
     }}},
    {"upsample_linear", {1, 1, [](const Call& call) {
       return upsampled(call, 1, {Interpolation::Linear, call.integer(0) != 0 ? Alignment::Corners : Alignment::HalfPixel});
     }}},
  };
}
// clang-format on

}  // namespace kiln::train
