// Tactics for gemm_mma.cu.
#include <algorithm>
#include <array>

#include "backend/cuda/product_costs.h"
#include "ops/ops.h"

namespace kiln::cuda {
namespace {

// From tiles that spread a tiny layer over the whole GPU to those that reuse the most.
// clang-format off
constexpr auto kTiles = std::to_array<MmaTile>({
    {16, 16, 512, 1, 1, 8, 5},  {16, 16, 256, 1, 1, 4, 8},  {16, 32, 512, 1, 1, 8, 4},  {32, 16, 512, 1, 1, 8, 4},
    {32, 32, 256, 1, 1, 8, 5},  {32, 32, 256, 2, 2, 2, 6},  {32, 32, 128, 2, 2, 1, 6},  {32, 64, 128, 2, 2, 2, 6},
    {32, 64, 256, 1, 2, 4, 4},  {32, 80, 128, 2, 1, 4, 5},  {64, 16, 128, 4, 1, 1, 4},  {64, 16, 256, 2, 1, 4, 5},
    {64, 32, 128, 2, 2, 2, 6},  {64, 32, 256, 2, 1, 4, 4},  {64, 48, 128, 4, 1, 2, 5},  {64, 64, 128, 2, 2, 2, 5},
    {64, 64, 64, 2, 2, 1, 4},   {64, 64, 128, 2, 2, 1, 3},  {64, 80, 128, 4, 1, 2, 4},  {64, 128, 128, 2, 2, 1, 3},
    {128, 16, 64, 4, 1, 1, 4},  {128, 32, 64, 4, 1, 1, 4},  {128, 48, 64, 4, 1, 1, 4},  {128, 64, 64, 4, 1, 1, 3},
    {128, 64, 128, 4, 2, 1, 3}, {128, 80, 64, 4, 1, 1, 4},  {128, 128, 64, 2, 2, 1, 4}, {128, 128, 128, 2, 4, 1, 3},
    {256, 16, 64, 8, 1, 1, 3},  {256, 32, 64, 4, 1, 1, 3},  {256, 64, 64, 4, 1, 1, 3}});
// clang-format on

class MmaLowering {
 public:
  MmaLowering(const Task& task, const Product& product)
      : task_(task),
        product_(product),
        piece_(16 / product.element_bytes()),
        exact_(product.exact(task)),
        whole_a_(product.whole_pieces_of_a()),
        b_(packed_weights()),
        whole_b_(b_.address.dtype == product.element && b_.pack(2, piece_) == piece_),
        depth_bytes_(task.typical(product.depth()) * product.element_bytes()) {}

  /// `tile` with no more stages than it can fill and the GPU can hold; nothing if it is of no use.
  std::optional<MmaTile> fitted(MmaTile tile) const {
    const bool asynchronous = task_.target.has_async_copy() && whole_a_ && whole_b_;
    tile.stages = asynchronous ? static_cast<int>(std::clamp<int64_t>(slices(tile) + 1, 2, tile.stages)) : 2;
    while (tile.stages > 2 && tile.shared_bytes() > task_.target.shared_bytes) --tile.stages;
    const bool too_wide = tile.n >= 2 * task_.typical(product_.columns) && tile.n > 16;
    const bool too_deep = tile.depth_bytes >= 2 * depth_bytes_ && tile.depth_bytes > 128;
    if (too_wide || too_deep || tile.shared_bytes() > task_.target.shared_bytes) return std::nullopt;
    return tile;
  }

  Cost cost(const MmaTile& tile) const {
    return mma_cost(task_, product_, tile, blocks(tile), slices(tile), whole_b_);
  }

  Kernel make(const MmaTile& tile) const {
    int vector = vector_length(product_.fused, 2);
    if (tile.m * tile.n < tile.warps() * 32 * vector) vector = std::min(vector, 4);
    const Access& out = product_.fused[0];
    const Dim& columns = product_.columns;

    Prelude prelude = product_prelude(task_, product_, "gemm_mma", product_.weights ? b_.address : Address{});
    prelude.tensor("A", product_.a);
    prelude.tensor("B", b_);
    prelude.constant("kExact", exact_ ? 1 : 0);
    prelude.constant("kTileM", tile.m);
    prelude.constant("kTileN", tile.n);
    prelude.constant("kTileK", tile.depth_bytes / product_.element_bytes());
    prelude.constant("kWarpsM", tile.warps_m);
    prelude.constant("kWarpsN", tile.warps_n);
    prelude.constant("kWarpsK", tile.warps_k);
    prelude.constant("kStages", tile.stages);
    prelude.constant("kWholePiecesOfA", whole_a_ ? 1 : 0);
    prelude.constant("kWholePiecesOfB", whole_b_ ? 1 : 0);
    prelude.constant("kRowsFirstInA", whole_a_ ? 0 : 1);
    prelude.constant("kRowsFirstInB", step_of(b_.coordinates[2]) != 1 ? 1 : 0);
    prelude.constant("kRowsFirstInOut", step_of(out.coordinates[1]) == 1 ? 1 : 0);
    prelude.constant("kVector", vector);
    prelude.constant("kUsedColumns",
                     columns.is_constant() ? std::min<int64_t>(columns.constant(), tile.n) : tile.n);
    // Unrolled, a gather's taps and channels are known at compile time.
    const bool unroll = product_.depth().is_constant() && slices(tile) <= (whole_a_ ? 2 : 6);
    prelude.constant("kUnrolledSlices", unroll ? slices(tile) : 1);
    return std::move(prelude).finish(
        fmt::format("{} {}x{}x{} warps {}x{}x{} stages {}{}", product_.arithmetic(task_), tile.m, tile.n,
                    tile.depth_bytes / product_.element_bytes(), tile.warps_m, tile.warps_n, tile.warps_k,
                    tile.stages, whole_a_ && whole_b_ ? "" : " gather"),
        blocks(tile), tile.warps() * 32, tile.shared_bytes());
  }

 private:
  // Constant weights become [batches, columns, depth], with each column padded to whole pieces.
  Access packed_weights() const {
    if (!product_.weights) return product_.b;
    const Value packed = task_.lowering.packed(
        product_.weights, fmt::format("mma {} {}", product_.element, product_.arrangement), [&] {
          const Value& arranged = product_.arranged_weights;
          const Value flat =
              ops::reshape(arranged, {arranged.dim(0), arranged.dim(1), arranged.dim(2) * arranged.dim(3)});
          return padded(ops::cast(flat, product_.element), 2, piece_);
        });
    const Shape strides = row_major_strides(packed.shape());
    Access access{{packed, -1, packed.dtype(), 0}, {}};
    for (int axis = 0; axis < 3; ++axis)
      access.coordinates.push_back(merged({{packed.dim(axis), strides[axis]}}));
    return access;
  }

  int64_t slices(const MmaTile& tile) const { return (depth_bytes_ + tile.depth_bytes - 1) / tile.depth_bytes; }
  Dim blocks(const MmaTile& tile) const {
    return product_.batches * ceil_div(product_.rows, tile.m) * ceil_div(product_.columns, tile.n);
  }

  const Task& task_;
  const Product& product_;
  int piece_;
  bool exact_;
  bool whole_a_;
  Access b_;
  bool whole_b_;
  int64_t depth_bytes_;
};

}  // namespace

std::vector<Tactic> mma_tactics(const Task& task, const Product& product) {
  return tactics_of(MmaLowering(task, product), kTiles);
}

}  // namespace kiln::cuda
