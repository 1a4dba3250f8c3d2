#pragma once

#include <functional>
#include <optional>

#include "backend/cpu/weights.h"
#include "backend/cpu/words.h"
#include "ops/evaluate.h"
#include "passes/program.h"

namespace kiln::cpu {

/// What serves one step, for any shape. Many threads may run it at once.
struct Kernel {
  std::string name;
  std::function<void(const Operands&)> run;
  /// An input that the kernel keeps its own form of. `run` is given its shape, but no data.
  std::optional<size_t> packed_input;
  size_t packed_bytes = 0;
};

/// The program outlives the kernel.
struct KernelRequest {
  const Program& program;
  const Step& step;
  const Simd& simd;

  /// Whether the first input is computed on as FP32, as the fast kernels need.
  bool on_floats() const { return compute_type(step.inputs[0].dtype) == DType::F32; }
  Words words(const Dim& channels, const Dim& terms) const {
    return choose_words(step.inputs[0].dtype, step.inputs[1].dtype, channels, terms, simd);
  }
  std::string name(std::string_view family) const { return std::string(family) + "_" + simd.name; }
};

/// A fast kernel if there is one, or else the primitive's reference kernel.
Kernel choose_kernel(const KernelRequest& request);

// Each gives nothing for a step that it does not serve.
std::optional<Kernel> map_kernel(const KernelRequest& request);
std::optional<Kernel> winograd_kernel(const KernelRequest& request);
std::optional<Kernel> conv_kernel(const KernelRequest& request);
std::optional<Kernel> matmul_kernel(const KernelRequest& request);
std::optional<Kernel> attention_kernel(const KernelRequest& request);
std::optional<Kernel> recurrence_kernel(const KernelRequest& request);
std::optional<Kernel> pool_kernel(const KernelRequest& request);
std::optional<Kernel> roi_pool_kernel(const KernelRequest& request);
std::optional<Kernel> resize_kernel(const KernelRequest& request);
std::optional<Kernel> picture_kernel(const KernelRequest& request);
std::optional<Kernel> pad_kernel(const KernelRequest& request);
std::optional<Kernel> indexed_kernel(const KernelRequest& request);
std::optional<Kernel> softmax_kernel(const KernelRequest& request);
std::optional<Kernel> normalize_kernel(const KernelRequest& request);
std::optional<Kernel> sum_kernel(const KernelRequest& request);
std::optional<Kernel> extreme_kernel(const KernelRequest& request);
std::optional<Kernel> arg_extreme_kernel(const KernelRequest& request);
std::optional<Kernel> top_k_kernel(const KernelRequest& request);
std::optional<Kernel> weight_gradient_kernel(const KernelRequest& request);

/// A kernel for `run`, if the step is a `Primitive` on floats.
template <class Primitive>
std::optional<Kernel> float_kernel(const KernelRequest& request, std::string_view family,
                                   void (*run)(const Primitive&, const Operands&, const Simd&)) {
  const auto* op = request.step.as<Primitive>();
  if (!op || !request.on_floats()) return std::nullopt;
  return Kernel{request.name(family),
                [op, run, &simd = request.simd](const Operands& operands) { run(*op, operands, simd); }};
}

/// A kernel for `run(operands, pack(input 1))`. Constant weights are packed now, and others in each run.
template <class Pack, class Run>
Kernel kernel_with_weights(const KernelRequest& request, std::string_view family, Pack pack, Run run) {
  const Value constant = request.program.constant(request.step.inputs[1]);
  if (!constant) {
    return {request.name(family), [=](const Operands& operands) { run(operands, pack(operands.inputs[1])); }};
  }
  const auto packed = pack(weights_to_pack(request.step, constant).view());
  return {request.name(family), [=](const Operands& operands) { run(operands, packed); }, 1,
          packed.byte_size()};
}

}  // namespace kiln::cpu
