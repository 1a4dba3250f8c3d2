// Sums, means and normalisation.
#include <array>
#include <cmath>
#include <numeric>
#include <utility>

#include "backend/cpu/kernel.h"
#include "backend/cpu/reduction.h"
#include "ops/normalize.h"
#include "ops/reduce.h"

namespace kiln::cpu {
namespace {

/// In double, the variance can be had from these two without losing what FP32 data holds.
struct Moments {
  host::Dense<double> sums;
  host::Dense<double> squares;
  int64_t terms;  ///< In each sum.
};

struct MomentLanes {
  const Simd& simd;
  const Moments& moments;
  std::array<double, Reduction::kLanes> sums{};
  std::array<double, Reduction::kLanes> squares{};

  void reset(int64_t count) {
    std::fill_n(sums.begin(), count, 0.0);
    std::fill_n(squares.begin(), count, 0.0);
  }
  void add(const float* x, int64_t count) { simd.add_moments(x, count, sums.data(), squares.data()); }
  void store(int64_t place, int64_t first, int64_t count) const {
    moments.sums[place] = std::reduce(sums.begin() + first, sums.begin() + first + count);
    moments.squares[place] = std::reduce(squares.begin() + first, squares.begin() + first + count);
  }
};

Moments moments_in_one_pass(const TensorView& x, const std::vector<int>& axes, const Simd& simd) {
  Extents shape = x.shape;
  for (const int axis : axes) shape[axis] = 1;
  const Moments moments{host::Dense<double>(shape), host::Dense<double>(shape),
                        x.size() / element_count(shape)};
  Reduction(x, moments.sums.view()).run(MomentLanes{simd, moments});
  return moments;
}

host::Dense<double> summed_along(const host::Dense<double>& parts, int axis) {
  Extents shape = parts.shape();
  const int64_t count = std::exchange(shape[axis], 1),
                inner = host::count_between(shape, axis, std::ssize(shape));
  const host::Dense<double> sums(shape);
  const double* part = parts.data();
  for (double *row = sums.data(), *end = row + sums.size(); row != end; row += inner) {
    std::fill_n(row, inner, 0.0);
    for (int64_t i = 0; i < count; ++i, part += inner) std::transform(row, row + inner, part, row, std::plus());
  }
  return sums;
}

/// `x` is not empty. A few long sums, as over a whole image, are made in parts that threads can share.
Moments moments_of(const TensorView& x, std::vector<int> axes, const Simd& simd) {
  constexpr int64_t kFewestTermsInPart = 32, kMostSumsInParts = 512;
  int64_t terms = 1;
  for (const int axis : axes) terms *= x.shape[axis];
  const std::vector<int> order = outermost_first(x);
  const auto outer = std::ranges::find_if(
      order, [&](int axis) { return x.shape[axis] > 1 && std::ranges::count(axes, axis) > 0; });
  if (outer == order.end() || terms / x.shape[*outer] < kFewestTermsInPart ||
      x.size() / terms > kMostSumsInParts)
    return moments_in_one_pass(x, axes, simd);
  std::erase(axes, *outer);
  const Moments parts = moments_in_one_pass(x, axes, simd);
  return {summed_along(parts.sums, *outer), summed_along(parts.squares, *outer), terms};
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
  apply_formula(normalizing_formula(op, operands.inputs), views, operands.output, simd);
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
