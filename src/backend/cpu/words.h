// Products read words of four bytes, so that floats and levels share one layout and one blocking.
#pragma once

#include "backend/cpu/rows.h"

namespace kiln::cpu {

/// What a word holds, of neighbours along the axis that is summed.
enum class Words {
  Floats,
  Pairs,        ///< Two levels as int16.
  Quads,        ///< Four levels: UQ8 on the left, and Q8 on the right.
  RaisedQuads,  ///< The same for Q8 on the left, with 128 added. The sums start low enough to undo that.
};

/// How to read the operands of a product that sums `terms`, of which `channels` at a time are neighbours.
Words choose_words(DType left, DType right, const Dim& channels, const Dim& terms, const Simd& simd);

/// A left-hand operand, with contiguous rows. It is copied only if it must be.
FloatView left_words(const TensorView& source, Words words, const Simd& simd);
/// A right-hand operand of whole numbers, as pairs or quads along its last axis.
FloatView right_words(const TensorView& source, Words words);

/// The left-hand word that stands for zeros.
float zero_word(Words words);

}  // namespace kiln::cpu
