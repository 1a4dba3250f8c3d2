#include "backend/cpu/gemm.h"

#include <utility>

#include "core/share_out.h"
#include "core/thread_pool.h"

namespace kiln::cpu {
namespace {

/// A block of the right-hand matrix is this deep if it is Simd::columns wide, and may be wider if it is
/// shallower. The second-level cache holds it, and the next as it arrives.
constexpr int64_t kBlockDepth = 1024;
constexpr int64_t kBlockRows = 256;
constexpr int64_t kBlockColumns = 256;
constexpr int64_t kBlockSegments = 16 << 10;
/// About this many sums are made and then stored, while the first-level cache holds them.
constexpr int64_t kStripSums = 1536;
constexpr int64_t kBlocksPerThread = 4;

struct Blocking {
  int64_t rows;
  int64_t columns;
  int64_t depth;
  /// Whether all the rows meet one block of columns before the next, which suits a larger right-hand matrix.
  bool columns_first;
};

Blocking choose_blocking(const Products& products, const PackedMatrices& right) {
  const Simd& simd = right.simd();
  const int64_t depth = even_piece(right.depth(), kBlockDepth, 16);
  const bool is_wide = right.columns() > products.rows;
  int64_t rows = std::clamp(kBlockSegments / std::max<int64_t>(products.segments, 1), Simd::kRows, kBlockRows);
  int64_t columns = std::min(kBlockColumns, kBlockDepth / depth * simd.columns);
  const auto shrink = [&](int64_t& size, int64_t least, int64_t multiple) {
    const int64_t wanted = thread_count() == 1 ? 1 : thread_count() * kBlocksPerThread;
    while (size > least &&
           products.count * pieces(products.rows, rows) * pieces(right.columns(), columns) < wanted)
      size = round_up(size / 2, multiple);
  };
  if (!is_wide) shrink(rows, 6 * Simd::kRows, Simd::kRows);
  shrink(columns, simd.columns, simd.columns);
  shrink(rows, 3 * Simd::kRows, Simd::kRows);
  return {even_piece(products.rows, rows, Simd::kRows), even_piece(right.columns(), columns, simd.columns),
          depth, is_wide};
}

/// One thread's share of a gemm.
class BlockWorker {
 public:
  BlockWorker(const Products& products, const PackedMatrices& right, const Destination& destination,
              const Blocking& blocking)
      : products_(products),
        right_(right),
        blocking_(blocking),
        strip_(round_up(kStripSums / round_up(std::min(blocking.columns, right.columns()), right.simd().lanes),
                        Simd::kRows)),
        starts_(blocking.rows * products.segments),
        sums_((is_deep() ? blocking.rows : 2 * strip_) * blocking.columns),
        destination_(destination) {
    if (!destination.finish() || right.words() != Words::Floats) writer_.emplace(destination);
  }

  void compute(int64_t product, Range rows, Range columns) {
    if (std::exchange(located_, {product, rows.first}) != std::pair(product, rows.first))
      products_.locate(product, rows, starts_.data());
    const Products::Place place = products_.place(product);
    PackedMatrices::Block block{place.matrix, depth_from(0), columns};
    while (block.depth.end() < right_.depth()) {
      const PackedMatrices::Block next{place.matrix, depth_from(block.depth.end()), columns};
      right_.multiply(left(rows), 0, block, next, sums(0, rows.count, columns));
      block = next;
    }
    const PackedMatrices::Block next{place.matrix, {}, {columns.end() < right_.columns() ? columns.end() : 0}};
    if (!writer_) {
      const Finish finish =
          moved_to(*destination_.finish(), place.row + rows.first, place.column + columns.first);
      return right_.multiply(left(rows), 0, block, next, sums(0, rows.count, columns), &finish);
    }
    for (int64_t done = 0; done < rows.count;) {
      const int64_t count = rows.count - done < strip_ + Simd::kRows ? rows.count - done : strip_;
      const Tile strip = sums(is_deep() ? done : 0, count, columns);
      right_.multiply(left(rows), done, block, next, strip);
      writer_->write(strip, place.row + rows.first + done, place.column + columns.first);
      done += count;
    }
  }

 private:
  bool is_deep() const { return blocking_.depth < right_.depth(); }
  Range depth_from(int64_t first) const { return {first, std::min(blocking_.depth, right_.depth() - first)}; }
  LeftRows left(Range rows) const {
    return {starts_.data(), rows.count, right_.depth() / std::max<int64_t>(products_.segments, 1)};
  }
  Tile sums(int64_t first_row, int64_t rows, Range columns) const {
    const int64_t stride = round_up(columns.count, right_.simd().lanes);
    return {DType::F32, sums_.data() + first_row * stride, rows, columns.count, stride};
  }

  const Products& products_;
  const PackedMatrices& right_;
  const Blocking& blocking_;
  const int64_t strip_;
  std::vector<const float*> starts_;
  std::pair<int64_t, int64_t> located_{-1, -1};  ///< The product and the first row that `starts_` is for.
  const Floats sums_;
  const Destination& destination_;
  std::optional<Destination::Writer> writer_;  ///< Unless the products finish their own sums.
};

}  // namespace

void gemm(const Products& products, const PackedMatrices& right, const Destination& destination) {
  const Blocking blocking = choose_blocking(products, right);
  Extents grid{products.count, pieces(products.rows, blocking.rows), pieces(right.columns(), blocking.columns)};
  const int row_axis = blocking.columns_first ? 2 : 1, column_axis = 3 - row_axis;
  if (blocking.columns_first) std::swap(grid[1], grid[2]);
  const int64_t block_cost = blocking.rows * blocking.columns * (right.depth() / 8 + 1);
  share_out(element_count(grid), host::grain_for(block_cost), [&](const NextItem& next) {
    BlockWorker worker(products, right, destination, blocking);
    while (const auto item = next()) {
      const int64_t block[] = {*item / (grid[1] * grid[2]), *item / grid[2] % grid[1], *item % grid[2]};
      worker.compute(block[0], piece_of(products.rows, blocking.rows, block[row_axis]),
                     piece_of(right.columns(), blocking.columns, block[column_axis]));
    }
  });
}

}  // namespace kiln::cpu
