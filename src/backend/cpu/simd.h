// The innermost loops, compiled once for each instruction set. All else in this folder is portable.
#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "ops/interpreter.h"

namespace kiln::cpu {

/// The left-hand matrix of a product, which is read where it lies. Each row is some segments of one length.
struct LeftRows {
  const float* const* starts;  ///< Of each row's first segment, then of each row's second, and so on.
  int64_t rows;
  int64_t segment_length;
};

/// The commonest epilogues, which a kernel applies as it stores its sums: it adds a bias and then a residual,
/// where there are any, and clamps. A NaN passes.
struct Finish {
  float* output = nullptr;
  int64_t stride = 0;
  const float* bias = nullptr;  ///< One row for all.
  const float* residual = nullptr;
  int64_t residual_stride = 0;
  float lowest = -INFINITY;
  float highest = INFINITY;
};

/// Some rows of c = a b, or of c += a b. b is cut into panels, with a row of Simd::panel words for each of a's
/// columns.
struct PanelProduct {
  LeftRows a;
  int64_t first_row;
  int64_t rows;
  int64_t first_column;  ///< Of a, where `b` starts.
  int64_t depth;
  const float* b;
  int64_t panel_stride;
  /// How far on the next product's panels are. Each row of a fetches its share of them meanwhile.
  int64_t ahead;
  float* c;  ///< Starts with the first of the rows. Each has room for whole vectors.
  int64_t c_stride;
  int64_t columns;
  const float* addend;  ///< Null, `c`, or one row for all.
  int64_t addend_stride;
  bool keeps_integers;   ///< Sums of levels stay int32, as those of `addend` are, and may wrap around.
  const Finish* finish;  ///< If there is one, sums of floats go through it instead of to `c`.
};

/// Where a formula finds an operand, or keeps a value. All in bytes.
struct FormulaPlace {
  std::byte* data;
  int64_t row_stride;
  int64_t vector_stride;
  bool is_scratch;  ///< It holds only the block that is being computed.
};

/// Changes the running value of a formula, or stores it.
struct FormulaStep {
  enum Kind {
    Load,
    Broadcast,
    LoadQ8,
    LoadUQ8,
    Add,
    Sub,
    Mul,
    Div,
    Max,
    Min,
    Relu,
    Call,
    Store,
    StoreQ8,
    StoreUQ8
  };

  Kind kind;
  FormulaPlace place;
  Interpreter::Loop function;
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
/// On levels, the input's words are pairs, and the sums are int32 until they become pixels.
struct TileTransforms {
  /// A 4x4 tile of floats is evaluated at zero, infinity and plus and minus these, which round better than 1
  /// and 2.
  static constexpr float kNearPoint = 0.625F, kFarPoint = 1.5F;

  void (*to_points)(const float* const* pixels, int64_t channels, float* points, int64_t point_stride);
  void (*from_points)(const float* points, int64_t point_stride, int64_t channels, float* pixels,
                      int64_t row_stride);
};

struct Simd {
  using Multiply = void (*)(const PanelProduct& product);
  /// The most vectors that a formula works on at a time.
  static constexpr int64_t kFormulaVectors = 16;
  static constexpr int64_t kMostLanes = 16;
  /// Products and formulas are quickest with a multiple of this many rows. Six rows of sums, with a row of b
  /// and one word of a, nearly fill the vector registers.
  static constexpr int64_t kRows = 6;

  const char* name;
  int64_t lanes;
  int64_t panel;    ///< Columns in a panel of a packed matrix.
  int64_t columns;  ///< Products are quickest with a multiple of this many, which is one or two panels.

  Multiply multiply;
  /// The same with half the loads of a, where b has at most `columns` / 2. Two of b's rows are interleaved in
  /// each row of its panels, and the segments of a have an even length.
  Multiply multiply_twins;
  /// The same where each word of a and b is two int16.
  Multiply multiply_pairs;
  /// The same for four uint8 in a and four int8 in b. Null unless the processor does that without saturating.
  Multiply multiply_quads;
  TileTransforms small_tiles;  ///< 2x2.
  TileTransforms large_tiles;  ///< 4x4.
  TileTransforms small_level_tiles;
  TileTransforms large_level_tiles;

  void (*evaluate)(const FormulaStep* steps, const FormulaStep* end, int64_t rows, int64_t columns);
  /// Turns bytes into int16.
  void (*widen)(const void* bytes, int64_t count, bool is_signed, int16_t* result);

  /// Sums the rows, each times a row of weights. Each place of a slide makes a row of the result, and may
  /// do so twice.
  void (*weigh)(const RowSet& set, const float* const* weights, const Slide& slide, const Finish& result);
  /// The same where the rows come in threes, each a step from the last, so that neighbours can share loads.
  void (*weigh_threes)(const RowSet& set, const float* const* weights, const Slide& slide,
                       const Finish& result);
  /// Sums the rows, each times a factor.
  void (*blend)(const RowSet& set, const float* factors, float* result);
  void (*greatest)(const RowSet& set, const Slide& slide, float* result);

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
