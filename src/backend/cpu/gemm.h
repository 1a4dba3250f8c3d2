// The one matrix product, behind convolution, matmul and attention.
#pragma once

#include "backend/cpu/rows.h"

namespace kiln::cpu {

constexpr int64_t pieces(int64_t count, int64_t size) { return (count + size - 1) / size; }
constexpr int64_t round_up(int64_t count, int64_t multiple) { return pieces(count, multiple) * multiple; }

/// Some columns of a left-hand matrix: where each row starts, and the segments from there.
struct LeftRows {
  std::span<const float* const> starts;
  std::span<const Segment> segments;
};

/// Right-hand matrices as words, cut into panels of Simd::panel columns that are each contiguous.
class PackedMatrices {
 public:
  /// The first `batch_axes` axes of `source` count the matrices, the last is their columns, and those
  /// between are their rows. Pairs are made along the last of those.
  PackedMatrices(const TensorView& source, int batch_axes, const Simd& simd, Words words = Words::Floats);

  int64_t depth() const { return depth_; }
  int64_t columns() const { return columns_; }
  Words words() const { return words_; }
  int64_t panel() const { return simd_->panel; }
  size_t byte_size() const { return panels_.byte_size(); }

  /// Multiplies the floats of `a` by a block of one matrix, whose `columns` start at a panel. The result
  /// replaces `c` if `depth` starts at zero and is otherwise added. Rows of `c` have room for whole panels.
  void multiply(const Tile& a, int64_t matrix, Range depth, Range columns, const Tile& c) const;
  void multiply(const LeftRows& a, int64_t matrix, Range depth, Range columns, const Tile& c) const;

 private:
  void pack(const TensorView& source, int batch_axes);

  const Simd* simd_;
  Words words_;
  int64_t depth_ = 0;
  int64_t columns_ = 0;
  Tensor panels_;
};

/// Several products of one size, whose left-hand matrices need not exist in memory.
struct Products {
  /// Which packed matrix a product uses, and where in the destination its result starts.
  struct Place {
    int64_t matrix = 0;
    int64_t row = 0;
    int64_t column = 0;
  };

  int64_t count = 1;
  int64_t rows = 0;
  std::function<Place(int64_t product)> place;
  /// Fills `block`, which is FP32 with contiguous rows, from a left-hand matrix.
  std::function<void(int64_t product, int64_t first_row, int64_t first_column, const Tile& block)> load;
  /// Without `load`, the rows are read where they lie: this says where each starts, and `segments` follow.
  std::function<void(int64_t product, int64_t first_row, std::span<const float*> starts)> locate;
  std::vector<Segment> segments;
};

void gemm(const Products& products, const PackedMatrices& right, const Destination& destination);

}  // namespace kiln::cpu
