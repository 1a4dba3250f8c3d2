// The innermost loops, compiled once for each instruction set. All else in this folder is portable.
#pragma once

#include <cstdint>
#include <vector>

#include "ops/interpreter.h"

namespace kiln::cpu {

/// Some neighbouring elements of a row.
struct Segment {
  int64_t offset;
  int64_t length;
};

/// c = a b, or c += a b, where b is one panel: a row of Simd::panel words for each of a's columns.
struct PanelProduct {
  const float* const* a;    ///< For each row, where its segments count from.
  const Segment* segments;  ///< The columns of a, in order.
  const Segment* segments_end;
  const float* b;
  const float* next_b;  ///< Is fetched meanwhile, but never read.
  float* c;             ///< Has room for a whole panel in each row.
  int64_t c_stride;
  int64_t rows;
  int64_t columns;
  bool accumulate;
};

/// `count` rows of `length` floats, to be combined into one.
struct RowSet {
  const float* const* rows;
  int64_t count;
  int64_t length;
};

/// Repeats some work `count` times, each `step` further along the operands.
struct Slide {
  int64_t count;
  int64_t step;
};

/// Winograd's transforms of one tile. Its pixels and points are in row-major order, each a row of channels.
struct TileTransforms {
  /// A 4x4 tile is evaluated at zero, infinity and plus and minus these, which round better than 1 and 2.
  static constexpr float kNearPoint = 0.625F, kFarPoint = 1.5F;

  void (*to_points)(const float* const* pixels, int64_t channels, float* points, int64_t point_stride);
  void (*from_points)(const float* points, int64_t point_stride, int64_t channels, float* pixels,
                      int64_t row_stride);
};

struct Simd {
  /// Products are quickest with a multiple of this many rows.
  static constexpr int64_t kRows = 6;

  const char* name;
  int64_t panel;  ///< Columns in a panel of a packed matrix.

  void (*multiply)(const PanelProduct& product);
  /// The same where each word of a and b is two int16. The sums must fit in 32 bits.
  void (*multiply_pairs)(const PanelProduct& product);
  TileTransforms small_tiles;  ///< 2x2.
  TileTransforms large_tiles;  ///< 4x4.

  /// Sums the rows, each times a row of weights. The results of a slide follow each other.
  void (*weigh)(const RowSet& set, const float* const* weights, const Slide& slide, float* result);
  /// Sums the rows, each times a factor.
  void (*blend)(const RowSet& set, const float* factors, float* result);
  void (*greatest)(const RowSet& set, float* result);

  /// The greatest element; minus infinity for none.
  float (*highest)(const float* x, int64_t count);
  /// Stores exp(x - shift) and returns the sum. `result` may be `x`.
  float (*exponentials)(const float* x, int64_t count, float shift, float* result);

  /// Adds each x[i] to sums[i], and its square to squares[i].
  void (*add_moments)(const float* x, int64_t count, double* sums, double* squares);
  /// Makes each best[i] the greater, or the lesser, of itself and x[i].
  void (*keep_extremes)(const float* x, int64_t count, bool greatest, float* best);

  Interpreter::FloatLoops float_loops;
};

/// Those that this processor can run, from the portable one to the widest.
std::vector<const Simd*> usable_simds();

}  // namespace kiln::cpu
