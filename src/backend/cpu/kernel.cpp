#include "backend/cpu/kernel.h"

#include "ops/custom.h"
#include "ops/elementwise.h"

namespace kiln::cpu {

std::optional<Kernel> map_kernel(const KernelRequest& request) {
  const auto* op = request.step.as<Map>();
  if (!op) return std::nullopt;
  return Kernel{op->expr.empty() ? "copy" : request.name("map"),
                [op, &simd = request.simd](const Operands& operands) {
                  apply_formula(op->expr, operands.inputs, operands.output, simd);
                }};
}

Kernel choose_kernel(const KernelRequest& request) {
  for (const auto offer : {map_kernel, winograd_kernel, conv_kernel, matmul_kernel, attention_kernel,
                           pool_kernel, resize_kernel, pad_kernel, indexed_kernel, roi_pool_kernel,
                           softmax_kernel, normalize_kernel, sum_kernel, extreme_kernel, arg_extreme_kernel,
                           top_k_kernel, picture_kernel, recurrence_kernel, weight_gradient_kernel}) {
    if (std::optional<Kernel> kernel = offer(request)) return *std::move(kernel);
  }
  return {request.step.as<CustomStep>() ? "callback" : "reference",
          [op = request.step.op](const Operands& operands) { op->reference(operands); }};
}

}  // namespace kiln::cpu
