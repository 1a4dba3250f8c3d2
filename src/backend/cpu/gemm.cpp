#include "backend/cpu/gemm.h"

#include "core/thread_pool.h"

namespace kiln::cpu {
namespace {

// A panel of this depth stays in the first-level cache, and blocks of the left-hand matrix and of the
// result in the second.
constexpr int64_t kBlockDepth = 256;
constexpr int64_t kBlockRows = 24 * Simd::kRows;
constexpr int64_t kBlockColumns = 256;
/// Narrower blocks would spend too much of their time loading the left-hand matrix.
constexpr int64_t kFewestColumns = 64;
constexpr int64_t kBlocksPerThread = 4;
/// Keeps rows from falling into the same cache sets.
constexpr int64_t kRowPadding = 16;

/// The size of equal pieces, no larger than `limit`, that cover `count`.
int64_t even_piece(int64_t count, int64_t limit, int64_t multiple) {
  return count == 0 ? multiple : round_up(pieces(count, pieces(count, limit)), multiple);
}

struct Blocking {
  int64_t rows;
  int64_t columns;
  int64_t depth;
  std::vector<std::vector<Segment>> segments;  ///< For each block of depth, if the rows are read in place.
};

std::vector<std::vector<Segment>> cut_into_blocks(const std::vector<Segment>& segments, int64_t depth) {
  std::vector<std::vector<Segment>> blocks(1);
  int64_t room = depth;
  for (Segment rest : segments) {
    while (rest.length > 0) {
      if (room == 0) {
        blocks.emplace_back();
        room = depth;
      }
      const int64_t taken = std::min(rest.length, room);
      blocks.back().push_back({rest.offset, taken});
      rest = {rest.offset + taken, rest.length - taken};
      room -= taken;
    }
  }
  return blocks;
}

Blocking choose_blocking(const Products& products, const PackedMatrices& right) {
  const int64_t rows = even_piece(products.rows, kBlockRows, Simd::kRows);
  const int64_t row_blocks = products.count * pieces(products.rows, rows);
  const int64_t wanted = thread_count() == 1 ? 1 : thread_count() * kBlocksPerThread;
  int64_t limit = kBlockColumns;
  while (limit > kFewestColumns && row_blocks * pieces(right.columns(), limit) < wanted) limit /= 2;
  const int64_t depth = even_piece(right.depth(), kBlockDepth, 16);
  return {rows, even_piece(right.columns(), limit, right.panel()), depth,
          cut_into_blocks(products.segments, depth)};
}

/// One thread's share of a gemm.
class BlockWorker {
 public:
  BlockWorker(const Products& products, const PackedMatrices& right, const Destination& destination,
              const Blocking& blocking)
      : products_(products),
        right_(right),
        blocking_(blocking),
        starts_(blocking.rows),
        left_(products.load ? blocking.rows * (blocking.depth + kRowPadding) : 0),
        sums_(blocking.rows * blocking.columns),
        writer_(destination) {}

  void compute(int64_t product, Range rows, Range columns) {
    const Products::Place place = products_.place(product);
    // The kernel stores whole vectors. Dense sums spare the epilogue a copy.
    const Tile sums{DType::F32, sums_.data(), rows.count, columns.count,
                    round_up(columns.count, right_.panel() / 2)};
    const std::span starts = std::span(starts_).first(rows.count);
    if (!products_.load) products_.locate(product, rows.first, starts);
    Range depth;
    do {
      depth = {depth.end(), std::min(blocking_.depth, right_.depth() - depth.end())};
      if (products_.load) {
        const Tile left{DType::F32, left_.data(), rows.count, depth.count, blocking_.depth + kRowPadding};
        if (depth.count > 0) products_.load(product, rows.first, depth.first, left);
        right_.multiply(left, place.matrix, depth, columns, sums);
      } else {
        right_.multiply(LeftRows{starts, blocking_.segments[depth.first / blocking_.depth]}, place.matrix,
                        depth, columns, sums);
      }
    } while (depth.end() < right_.depth());
    writer_.write(sums, place.row + rows.first, place.column + columns.first);
  }

 private:
  const Products& products_;
  const PackedMatrices& right_;
  const Blocking& blocking_;
  std::vector<const float*> starts_;
  const Floats left_;
  const Floats sums_;
  Destination::Writer writer_;
};

}  // namespace

PackedMatrices::PackedMatrices(const TensorView& source, int batch_axes, const Simd& simd, Words words)
    : simd_(&simd), words_(words) {
  const std::vector before_last{source.rank() - 2};
  if (words == Words::Floats) {
    pack(source, batch_axes);
  } else {
    pack(host::moved_last(FloatView::of_words(host::moved_last(source, before_last), words), before_last),
         batch_axes);
  }
}

void PackedMatrices::pack(const TensorView& source, int batch_axes) {
  depth_ = host::count_between(source.shape, batch_axes, source.rank() - 1);
  columns_ = source.shape.back();
  Extents shape = source.shape;
  shape.back() = panel();
  shape.insert(shape.begin() + batch_axes, pieces(columns_, panel()));
  panels_ = Tensor(DType::F32, shape);

  TensorView from = source;
  from.shape = shape;
  from.strides.insert(from.strides.begin() + batch_axes, source.strides.back() * panel());
  const auto block = [&](const TensorView& view, Range panels, Range columns) {
    return host::sliced(host::sliced(view, batch_axes, panels.first, panels.count), view.rank() - 1,
                        columns.first, columns.count);
  };
  const Range whole{0, columns_ / panel()};
  copy(block(from, whole, {0, panel()}), block(panels_.view(), whole, {0, panel()}));

  const Range last{whole.count, 1};
  const Range rest{0, columns_ % panel()};
  if (rest.count == 0) return;
  copy(block(from, last, rest), block(panels_.view(), last, rest));
  // Stray denormals in the unused columns would slow the product.
  float zero = 0;
  const TensorView unused = block(panels_.view(), last, {rest.count, panel() - rest.count});
  copy(TensorView{DType::F32, {}, {}, &zero}.broadcast_to(unused.shape), unused);
}

void PackedMatrices::multiply(const Tile& a, int64_t matrix, Range depth, Range columns, const Tile& c) const {
  std::vector<const float*> starts(a.rows);
  for (int64_t row = 0; row < a.rows; ++row)
    starts[row] = static_cast<const float*>(a.data) + row * a.row_stride;
  multiply(LeftRows{starts, std::array{Segment{0, depth.count}}}, matrix, depth, columns, c);
}

void PackedMatrices::multiply(const LeftRows& a, int64_t matrix, Range depth, Range columns,
                              const Tile& c) const {
  const auto* const data = static_cast<const float*>(panels_.data());
  const int64_t matrix_size = round_up(columns_, panel()) * depth_;
  const auto at = [&](int64_t column, int64_t row) {
    return matrix * matrix_size + column * depth_ + row * panel();
  };
  // Callers go on to the next block of depth, and then mostly to the next matrix or columns.
  const int64_t later = depth.end() < depth_           ? at(columns.first, depth.end())
                        : matrix_size < panels_.size() ? at(columns.first, 0) + matrix_size
                                                       : at(round_up(columns.end(), panel()), 0);
  for (int64_t done = 0; done < columns.count; done += panel()) {
    const int64_t own = at(columns.first + done, depth.first);
    const int64_t next = done + panel() < columns.count ? own + panel() * depth_ : later;
    (words_ == Words::Pairs ? simd_->multiply_pairs : simd_->multiply)(
        {.a = a.starts.data(),
         .segments = a.segments.data(),
         .segments_end = a.segments.data() + a.segments.size(),
         .b = data + own,
         .next_b = data + (next + depth.count * panel() <= panels_.size() ? next : own),
         .c = static_cast<float*>(c.data) + done,
         .c_stride = c.row_stride,
         .rows = std::ssize(a.starts),
         .columns = std::min(panel(), columns.count - done),
         .accumulate = depth.first > 0});
  }
}

void gemm(const Products& products, const PackedMatrices& right, const Destination& destination) {
  const Blocking blocking = choose_blocking(products, right);
  const Extents grid{products.count, pieces(right.columns(), blocking.columns),
                     pieces(products.rows, blocking.rows)};
  const int64_t block_cost = blocking.rows * blocking.columns * (right.depth() / 16 + 1);
  parallel_for(element_count(grid), host::grain_for(block_cost), [&](int64_t begin, int64_t end) {
    BlockWorker worker(products, right, destination, blocking);
    for (Odometer block(grid, begin); begin < end; ++begin, block.next()) {
      const int64_t column = block[1] * blocking.columns;
      const int64_t row = block[2] * blocking.rows;
      worker.compute(block[0], {row, std::min(blocking.rows, products.rows - row)},
                     {column, std::min(blocking.columns, right.columns() - column)});
    }
  });
}

}  // namespace kiln::cpu
