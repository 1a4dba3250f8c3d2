#pragma once

#include "backend/cpu/words.h"

namespace kiln::cpu {

/// Right-hand matrices as words, cut into panels of Simd::panel columns that are each contiguous.
class PackedMatrices {
 public:
  /// Part of one matrix. Its columns start at a panel.
  struct Block {
    int64_t matrix;
    Range depth;
    Range columns;
  };

  /// The first `batch_axes` axes of `source` count the matrices, the last is their columns, and those
  /// between are their rows. Words are made along the last of those.
  PackedMatrices(const TensorView& source, int batch_axes, const Simd& simd, Words words = Words::Floats);

  int64_t depth() const { return depth_ * together_; }
  int64_t columns() const { return columns_ / together_; }
  Words words() const { return words_; }
  const Simd& simd() const { return *simd_; }
  size_t byte_size() const { return panels_.byte_size() + first_sums_.size() * sizeof(float); }

  /// Multiplies `c.rows` of `a`, from `first_row` on, by `block`, and fetches `next` meanwhile. The result
  /// replaces `c` if the block's depth starts at zero and is otherwise added. Rows of `c` have room for whole
  /// vectors. Sums of levels become floats at the end of the depth, unless `c` is I32. Given a `finish`, sums
  /// of floats go there instead.
  void multiply(const LeftRows& a, int64_t first_row, const Block& block, const Block& next, const Tile& c,
                const Finish* finish = nullptr) const;
  /// The same for all the rows of a tile, and the whole of a matrix.
  void multiply(const Tile& a, int64_t matrix, const Tile& c) const;

 private:
  int64_t panel() const { return simd_->panel; }
  int64_t offset_of(const Block& block) const;
  void pack(const TensorView& source, int batch_axes);
  void pack_twins(const TensorView& source, int batch_axes);
  void undo_raising();

  const Simd* simd_;
  Words words_;
  int64_t together_ = 1;  ///< Rows of a matrix in each row of its panels, in which the next three are counted.
  int64_t depth_ = 0;
  int64_t columns_ = 0;
  int64_t padded_columns_ = 0;
  Tensor panels_;
  std::vector<float> first_sums_;  ///< For raised quads, an int32 for each column of each panel.
};

}  // namespace kiln::cpu
