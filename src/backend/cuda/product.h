// A convolution or matmul as the one product that gemm.cuh describes.
#pragma once

#include "backend/cuda/tactic.h"

namespace kiln::cuda {

struct Product {
  Dim batches;
  Dim rows;
  Dim columns;
  Dim channels;
  int64_t taps = 1;

  /// Three axes each. A matmul, or a convolution that reads each pixel once, has a window of size 1.
  Window window = Window(3);
  Shape input_sizes = Shape(3, 1);
  Shape output_sizes = Shape(3, 1);
  bool transposed = false;
  bool windowed = false;

  Access a;                   ///< Batch, image, depth, height, width, channel.
  Access b;                   ///< Batch, column, depth.
  std::vector<Access> fused;  ///< The output and the epilogue's operands: batch, row, column.
  Expr epilogue;

  /// B where it is constant: the node that the model has, and the same as [batches, columns, taps, channels].
  Value weights;
  Value arranged_weights;
  std::string arrangement;  ///< Tells apart the arrangements of one node.

  /// What the tensor cores are fed: Q8, F16 or F32. Levels are exact in all three.
  DType element = DType::F32;

  Dim depth() const { return channels * taps; }
  int element_bytes() const { return static_cast<int>(size_of(element)); }
  DType left_element() const { return is_levels(element) ? a.address.dtype : element; }
  /// F32 operands are rounded only in TF32 precision. In FP16 they are the ones that had to stay exact.
  bool exact(const Task& task) const {
    return element == DType::F32 && (task.precision != Precision::Tf32 || !task.target.has_tf32());
  }
  /// As a tactic's name has it.
  std::string_view arithmetic(const Task& task) const;
  /// Whether A can be copied 16 bytes at a time.
  bool whole_pieces_of_a() const;
};

Product describe_product(const Task& task);

/// Writes what gemm.cuh reads, and the epilogue. `weights` are what the kernel should prefetch, if constant.
Prelude product_prelude(const Task& task, const Product& product, std::string function, const Address& weights);

/// Zeros added to the end of a constant's axis, to make its size a multiple of `multiple`.
Value padded(const Value& constant, int axis, int64_t multiple);

std::vector<Tactic> mma_tactics(const Task& task, const Product& product);
/// These two are empty where Hopper's copy engine cannot feed the product.
std::vector<Tactic> patch_tactics(const Task& task, const Product& product);
std::vector<Tactic> wgmma_tactics(const Task& task, const Product& product);

}  // namespace kiln::cuda
