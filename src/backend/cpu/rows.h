// The CPU's kernels compute rows of floats. These are the ways in and out.
#pragma once

#include "backend/cpu/finish.h"
#include "backend/cpu/vector_formula.h"
#include "core/memory.h"
#include "ops/host.h"

namespace kiln::cpu {

constexpr int64_t pieces(int64_t count, int64_t size) { return (count + size - 1) / size; }
constexpr int64_t round_up(int64_t count, int64_t multiple) { return pieces(count, multiple) * multiple; }

/// Unset floats, aligned to a cache line.
class Floats {
 public:
  explicit Floats(int64_t count) : memory_(allocate_aligned(static_cast<size_t>(count) * sizeof(float))) {}
  float* data() const { return reinterpret_cast<float*>(memory_.get()); }

 private:
  std::shared_ptr<std::byte> memory_;
};

struct Range {
  int64_t first = 0;
  int64_t count = 0;

  int64_t end() const { return first + count; }
};

constexpr Range piece_of(int64_t count, int64_t size, int64_t number) {
  return {number * size, std::min(size, count - number * size)};
}

/// The axes in memory order, after those along which nothing moves.
std::vector<int> outermost_first(const TensorView& x);

/// An operand as FP32. It is copied only if it has another type, or is not laid out as needed.
struct FloatView : TensorView {
  enum Layout { AnyStrides, ContiguousRows };

  FloatView(const TensorView& source, Layout layout);
  /// Shows each four bytes along the last axis as one float. `owner` may hold them.
  FloatView(const TensorView& words, Tensor owner);

  const float* floats() const { return static_cast<const float*>(data); }

 private:
  Tensor copy_;
};

/// Counts through the indices of a shape in row-major order.
class Odometer {
 public:
  /// Starts at element `number` of a shape that is not empty.
  Odometer(std::span<const int64_t> shape, int64_t number);

  int64_t operator[](size_t axis) const { return index_[axis]; }
  int64_t offset(const int64_t* strides) const {
    int64_t sum = 0;
    for (size_t axis = 0; axis < index_.size(); ++axis) sum += index_[axis] * strides[axis];
    return sum;
  }
  /// Along the last axis, and not past its end.
  void skip(int64_t count) { index_.back() += count; }
  void next() {
    for (size_t axis = index_.size(); axis-- > 0;) {
      if (++index_[axis] < shape_[axis]) return;
      index_[axis] = 0;
    }
  }

 private:
  std::span<const int64_t> shape_;
  Extents index_;
};

/// Where a kernel's result goes: a matrix whose columns are the output's last axis and whose rows are all
/// the others, with the epilogue on the way.
class Destination {
 public:
  /// `views` are the output and then the epilogue's other operands, all of one shape.
  Destination(std::vector<TensorView> views, Expr epilogue, const Simd& simd);
  Destination(const TensorView& output, const Simd& simd) : Destination({output}, {}, simd) {}

  int64_t rows() const { return views_[0].size() / columns(); }
  int64_t columns() const { return views_[0].shape.back(); }

  /// The epilogue and the output, if they are simple enough for a kernel to do without a Writer.
  const std::optional<Finish>& finish() const { return finish_; }

  /// For one thread.
  class Writer {
   public:
    explicit Writer(const Destination& destination);
    /// Stores `values`, which are contiguous rows of floats. The first belongs at `row` and `column`.
    void write(const Tile& values, int64_t row, int64_t column);

   private:
    void write_run(const Tile& values, int64_t row, int64_t column);
    void interpret_run();

    const Destination& destination_;
    std::vector<Tile> corners_;
    std::optional<VectorFormula> formula_;
    std::optional<Interpreter> interpreter_;  ///< If there is no `formula_`.
    std::vector<Tile> tiles_;
  };

  /// Computes `count` whole rows, starting with row `first`, into dense memory.
  using RowsBody = std::function<void(int64_t first, int64_t count, float* result)>;
  /// Fills the destination on many threads. An element takes about `operations`.
  void fill(int64_t operations, const RowsBody& body) const;
  /// The same for a body that stores through a Finish, and may store a row twice.
  using FinishBody = std::function<void(int64_t first, int64_t count, const Finish& result)>;
  void fill_through(int64_t operations, const FinishBody& body) const;

 private:
  friend void apply_formula(const Expr&, std::span<const TensorView>, const TensorView&, const Simd&);

  /// The output's first row, and then that of each of the epilogue's operands.
  std::vector<Tile> first_rows() const;
  void fill_blocks(int64_t operations, bool is_direct, const FinishBody& body) const;

  std::vector<TensorView> views_;
  bool has_epilogue_;
  Expr epilogue_;
  const Simd& simd_;
  std::optional<Finish> finish_;
};

/// evaluate_expr, as quickly as the formula and the layout allow.
void apply_formula(const Expr& expr, std::span<const TensorView> operands, const TensorView& output,
                   const Simd& simd);

}  // namespace kiln::cpu
