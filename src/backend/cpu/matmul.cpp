#include "ops/matmul.h"

#include "backend/cpu/gemm.h"
#include "backend/cpu/kernel.h"

namespace kiln::cpu {
namespace {

/// For each matrix of the output, which of the right-hand operand's it uses, as the offsets of a view.
TensorView matrix_numbers(const Extents& right, const Extents& output) {
  const Extents batch(right.begin(), right.end() - 2);
  return TensorView{DType::U8, batch, row_major_strides(batch)}.broadcast_to(
      {output.begin(), output.end() - 2});
}

void multiply(const MatMul& op, const Operands& operands, const PackedMatrices& right, const Simd& simd) {
  const FloatView words = left_words(operands.inputs[0], right.words(), simd);
  Extents left_shape = operands.output.shape;
  left_shape.back() = right.depth();
  const TensorView left = words.broadcast_to(left_shape);
  const TensorView numbers = matrix_numbers(operands.inputs[1].shape, operands.output.shape);
  const Destination destination(host::fused_views(op, operands), op.epilogue, simd);

  // Consecutive products that share their right-hand matrix are one taller product.
  int batch_axes = numbers.rank();
  while (batch_axes > 0 && numbers.strides[batch_axes - 1] == 0) --batch_axes;
  const int64_t rows = host::count_between(left_shape, batch_axes, left.rank() - 1);

  const auto place = [&](int64_t product) {
    return Products::Place{host::offset_of(numbers, batch_axes, product), product * rows, 0};
  };
  const auto locate = [&](int64_t product, Range some, const float** starts) {
    Odometer row(std::span(left.shape).first(left.rank() - 1), product * rows + some.first);
    for (int64_t i = 0; i < some.count; ++i, row.next())
      starts[i] = words.floats() + row.offset(left.strides.data());
  };
  gemm({destination.rows() / rows, rows, 1, place, locate}, right, destination);
}

}  // namespace

std::optional<Kernel> matmul_kernel(const KernelRequest& request) {
  const auto* op = request.step.as<MatMul>();
  if (!op || !request.on_floats()) return std::nullopt;
  const Simd& simd = request.simd;
  const Dim& depth = request.step.inputs[0].shape.back();
  const Words words = request.words(depth, depth);
  return kernel_with_weights(
      request, words == Words::Floats ? "gemm" : "gemm_int8",
      [&simd, words](const TensorView& right) { return PackedMatrices(right, right.rank() - 2, simd, words); },
      [op, &simd](const Operands& operands, const PackedMatrices& right) {
        multiply(*op, operands, right, simd);
      });
}

}  // namespace kiln::cpu
