// Sums, means and normalisation.
#include <array>
#include <cmath>
#include <numeric>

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

/// `x` is not empty.
Moments moments_of(const TensorView& x, const std::vector<int>& axes, const Simd& simd) {
  Extents shape = x.shape;
  for (const int axis : axes) shape[axis] = 1;
  const Moments moments{host::Dense<double>(shape), host::Dense<double>(shape),
                        x.size() / element_count(shape)};
  Reduction(x, moments.sums.view()).run(MomentLanes{simd, moments});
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
