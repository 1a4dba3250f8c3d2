// Sums, means and normalisation, which read their operand once, in its own memory order.
#include <cmath>
#include <numeric>

#include "backend/cpu/kernel.h"
#include "backend/cpu/rows.h"
#include "core/thread_pool.h"
#include "ops/normalize.h"
#include "ops/reduce.h"

namespace kiln::cpu {
namespace {

/// How many sums are kept side by side.
constexpr int64_t kLanes = 64;

/// In double, the variance can be had from these two without losing what FP32 data holds.
struct Moments {
  host::Dense<double> sums;
  host::Dense<double> squares;
  int64_t terms;  ///< In each sum.
};

/// Some of an operand's axes, with the strides of the operand and of its sums.
struct Axes {
  Extents shape;
  Extents strides;
  Extents sum_strides;
};

class Summation {
 public:
  Summation(const TensorView& x, const Moments& moments, const Simd& simd) : moments_(moments), simd_(simd) {
    const TensorView sums = moments.sums.view().broadcast_to(x.shape);
    const std::vector<int> order = memory_order(x);
    const TensorView in_order = host::permuted(sums, order);
    const FloatView& floats = x_.emplace(host::permuted(x, order), FloatView::ContiguousRows);
    int axis = x.rank() - 1;
    if (axis >= 0) row_sum_stride_ = in_order.strides[axis];
    for (; axis >= 0 && (axis == x.rank() - 1 || continues_row(floats, in_order, axis)); --axis) {
      row_length_ *= floats.shape[axis];
    }
    for (int outer = 0; outer <= axis; ++outer) {
      Axes& group = in_order.strides[outer] == 0 ? summed_ : kept_;
      group.shape.push_back(floats.shape[outer]);
      group.strides.push_back(floats.strides[outer]);
      group.sum_strides.push_back(in_order.strides[outer]);
    }
  }

  void run() const {
    const int64_t chunks = sums_rows() ? 1 : (row_length_ + kLanes - 1) / kLanes;
    const int64_t cost = moments_.terms * (sums_rows() ? 1 : std::min(row_length_, kLanes));
    parallel_for(element_count(kept_.shape) * chunks, host::grain_for(cost), [&](int64_t begin, int64_t end) {
      Odometer kept(kept_.shape, begin / chunks);
      Odometer summed(summed_.shape, 0);
      for (int64_t task = begin; task < end; ++task) {
        sum_chunk(kept, summed, task % chunks * kLanes);
        if ((task + 1) % chunks == 0) kept.next();
      }
    });
  }

 private:
  static std::vector<int> memory_order(const TensorView& x) {
    std::vector<int> order(x.rank());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, std::greater(), [&](int axis) {
      return x.shape[axis] == 1 || x.strides[axis] == 0 ? INT64_MAX : std::abs(x.strides[axis]);
    });
    return order;
  }

  bool continues_row(const TensorView& x, const TensorView& sums, int axis) const {
    return x.strides[axis] == row_length_ && sums.strides[axis] == row_length_ * row_sum_stride_;
  }

  /// Whether a row is summed into one number, rather than added to other rows.
  bool sums_rows() const { return row_sum_stride_ == 0; }

  /// `summed` goes all the way round.
  void sum_chunk(const Odometer& kept, Odometer& summed, int64_t first) const {
    const int64_t length = sums_rows() ? row_length_ : std::min(kLanes, row_length_ - first);
    const int64_t lanes = std::min(length, kLanes);
    double sums[kLanes];
    double squares[kLanes];
    std::fill_n(sums, lanes, 0.0);
    std::fill_n(squares, lanes, 0.0);
    const float* origin = x_->floats() + kept.offset(kept_.strides.data()) + first;
    for (int64_t rows = element_count(summed_.shape); rows > 0; --rows, summed.next()) {
      const float* row = origin + summed.offset(summed_.strides.data());
      for (int64_t i = 0; i < length; i += kLanes)
        simd_.add_moments(row + i, std::min(kLanes, length - i), sums, squares);
    }

    const int64_t place = kept.offset(kept_.sum_strides.data()) + first * row_sum_stride_;
    if (sums_rows()) {
      moments_.sums[place] = std::reduce(sums, sums + lanes);
      moments_.squares[place] = std::reduce(squares, squares + lanes);
      return;
    }
    for (int64_t i = 0; i < lanes; ++i) {
      moments_.sums[place + i * row_sum_stride_] = sums[i];
      moments_.squares[place + i * row_sum_stride_] = squares[i];
    }
  }

  const Moments& moments_;
  const Simd& simd_;
  std::optional<FloatView> x_;
  int64_t row_length_ = 1;  ///< A row is the longest run that is contiguous in the operand.
  int64_t row_sum_stride_ = 0;
  Axes kept_;
  Axes summed_;
};

/// `x` is not empty.
Moments moments_of(const TensorView& x, const std::vector<int>& axes, const Simd& simd) {
  Extents shape = x.shape;
  for (const int axis : axes) shape[axis] = 1;
  const Moments moments{host::Dense<double>(shape), host::Dense<double>(shape),
                        x.size() / element_count(shape)};
  Summation(x, moments, simd).run();
  return moments;
}

void sum(const Reduce& op, const Operands& operands, const Simd& simd) {
  if (operands.inputs[0].size() == 0) return op.reference(operands);
  const Moments moments = moments_of(operands.inputs[0], op.axes, simd);
  if (op.kind == Reduce::Mean) {
    for (double& sum : std::span(moments.sums.data(), moments.sums.size()))
      sum /= static_cast<double>(moments.terms);
  }
  copy(moments.sums.view(), operands.output);
}

/// epilogue((x - mean) * factor, ...), on the step's `inputs` followed by the mean and the factor.
Expr normalizing_formula(const Normalize& op, std::span<const TensorView> inputs) {
  Expr expr;
  std::vector<int> operands;
  for (int i = 0; i < std::ssize(inputs) + 2; ++i) {
    const DType type = i < std::ssize(inputs) ? inputs[i].dtype : DType::F32;
    operands.push_back(expr.append({.fn = Fn::Operand, .type = type, .integer = i}));
  }
  const int centred = expr.append({.fn = Fn::Sub, .args = {operands[0], operands[inputs.size()]}});
  operands[0] = expr.append({.fn = Fn::Mul, .args = {centred, operands.back()}});
  return expr.ending_at(expr.append(op.epilogue, operands));
}

void normalize(const Normalize& op, const Operands& operands, const Simd& simd) {
  const Moments moments = moments_of(operands.inputs[0], op.axes, simd);
  const auto terms = static_cast<double>(moments.terms);
  const host::Dense<float> means(moments.sums.shape());
  const host::Dense<float> factors(moments.sums.shape());
  for (int64_t i = 0, count = means.size(); i < count; ++i) {
    const double mean = op.centre ? moments.sums[i] / terms : 0;
    const double variance = scalar::relu(moments.squares[i] / terms - mean * mean);
    means[i] = static_cast<float>(mean);
    factors[i] = static_cast<float>(1 / std::sqrt(variance + op.epsilon));
  }
  std::vector<TensorView> views(operands.inputs.begin(), operands.inputs.end());
  views.insert(views.end(), {means.view(), factors.view()});
  interpret(normalizing_formula(op, operands.inputs), views, operands.output, simd.float_loops);
}

}  // namespace

std::optional<Kernel> sum_kernel(const KernelRequest& request) {
  const auto* op = request.step.as<Reduce>();
  if (op && op->kind != Reduce::Sum && op->kind != Reduce::Mean) return std::nullopt;
  return float_kernel<Reduce>(request, "sum", sum);
}

std::optional<Kernel> normalize_kernel(const KernelRequest& request) {
  return float_kernel<Normalize>(request, "normalize", normalize);
}

}  // namespace kiln::cpu
