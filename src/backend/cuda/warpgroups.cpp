#include "backend/cuda/warpgroups.h"

#include <algorithm>

#include "ops/ops.h"

namespace kiln::cuda {
namespace {

constexpr int kSharedPerMultiprocessor = 228 * 1024;
constexpr int kSharedOverhead = 1024 + 256;  // Alignment and barriers.

// Windows of padding alone can make results from an empty image, which no tensor map can describe.
bool may_read_nothing(const WindowAxis& axis, const Dim& size) {
  return size.lowest() < 1 && (axis.pad_before + axis.pad_after).highest() >= static_cast<double>(axis.span());
}

int64_t channel_bytes(const Product& product) { return product.channels.constant() * product.element_bytes(); }

/// The widest chunk that wastes little on padding the channels.
int chunk_bytes_for(int64_t channels) {
  for (const int bytes : {128, 64}) {
    if ((channels + bytes - 1) / bytes * bytes * 4 <= channels * 5) return bytes;
  }
  return 32;
}

}  // namespace

int WarpgroupTile::registers() const {
  if (trades_registers()) return warpgroups() == 2 ? 232 : 152;
  const int warps_per_scheduler = (threads() / 32 * blocks_per_multiprocessor + 3) / 4;
  return std::min(248, 512 / warps_per_scheduler / 8 * 8);
}

bool copy_engine_takes(const Task& task, const Product& product) {
  if (!task.target.has_wgmma() || product.exact(task) || !product.weights || product.batches != 1) return false;
  if (!product.whole_pieces_of_a() || !product.channels.is_constant() || !product.columns.is_constant())
    return false;
  const auto forwards = [&](const Coordinate& runs) {
    return runs.empty() || (runs.size() == 1 && runs[0].stride.lowest() >= 0 && runs[0].stride != 0);
  };
  return vector_length(product.fused, 2) == 8 && std::ranges::all_of(product.a.coordinates, forwards);
}

bool has_flat_window(const Product& product) {
  const WindowAxis& depth = product.window[0];
  for (const int axis : {1, 2}) {
    if (may_read_nothing(product.window[axis], product.input_sizes[axis])) return false;
  }
  return product.input_sizes[0] == 1 && product.output_sizes[0] == 1 && depth.size == 1 &&
         depth.pad_before == 0 && !product.transposed;
}

WarpgroupFamily::WarpgroupFamily(const Task& task, const Product& product)
    : task_(task),
      product_(product),
      chunk_bytes_(chunk_bytes_for(channel_bytes(product))),
      chunks_per_tap_((channel_bytes(product) + chunk_bytes_ - 1) / chunk_bytes_) {}

bool WarpgroupFamily::is_useful(const WarpgroupTile& tile, const Dim& tiles) const {
  return (tile.n < 2 * product_.columns.constant() || tile.n == 32) &&
         (tile.teams == 1 || rounds(tile, tiles) > 1);
}

int64_t WarpgroupFamily::most_blocks(const WarpgroupTile& tile) const {
  return int64_t{task_.target.multiprocessors} * tile.blocks_per_multiprocessor;
}

int64_t WarpgroupFamily::rounds(const WarpgroupTile& tile, const Dim& tiles) const {
  return (task_.typical(tiles) + most_blocks(tile) - 1) / most_blocks(tile);
}

int WarpgroupFamily::room(const WarpgroupTile& tile) const {
  return std::min(task_.target.shared_bytes, kSharedPerMultiprocessor / tile.blocks_per_multiprocessor - 1024) -
         kSharedOverhead;
}

TensorMap WarpgroupFamily::map_of_a(const std::vector<int>& coordinates, Extents box) const {
  TensorMap map{product_.a.address, {product_.channels}, {}, chunk_bytes_, std::move(box), {}};
  for (const int coordinate : coordinates) {
    const Coordinate& runs = product_.a.coordinates[coordinate];
    const Dim dense = map.shape.back() * (map.strides.empty() ? 1 : map.strides.back());
    map.strides.push_back(runs.empty() ? dense : runs[0].stride);
    map.shape.push_back(extent_of(runs));
  }
  return map;
}

Prelude WarpgroupFamily::begin(std::string function, const WarpgroupTile& tile, TensorMap a) const {
  const Value packed = packed_weights(tile);
  const Address weights{packed, -1, packed.dtype(), 0};
  Prelude prelude = product_prelude(task_, product_, std::move(function), weights);
  prelude.tensor_map(std::move(a));
  prelude.tensor_map({weights, {packed.dim(1), packed.dim(0)}, {packed.dim(1)}, chunk_bytes_, {tile.n}, {}});
  prelude.macro("HALF_PRECISION", product_.element == DType::F16 ? "1" : "0");
  if (is_levels(product_.element))
    prelude.macro("LEFT_LEVELS", product_.left_element() == DType::Q8 ? R"("s8")" : R"("u8")");
  prelude.constant("kRun", run_length(tile));
  prelude.size("TILE_N", tile.n);
  prelude.constant("kTileM", tile.m);
  prelude.constant("kTeamSize", tile.team_size);
  prelude.constant("kTeams", tile.teams);
  prelude.constant("kBlocksPerSm", tile.blocks_per_multiprocessor);
  prelude.constant("kChunkBytes", chunk_bytes_);
  prelude.constant("kConsumerRegisters", tile.trades_registers() ? tile.registers() : 0);
  prelude.constant("kFetchedGroups", fetched_groups(tile));
  return prelude;
}

Kernel WarpgroupFamily::finish(Prelude prelude, const WarpgroupTile& tile, std::string_view detail,
                               const Dim& tiles, int stage_bytes) const {
  // The blocks start while the kernel before them ends. If one more fitted, they would crowd onto the
  // multiprocessors that come free first, and leave the others idle.
  const int excluding = kSharedPerMultiprocessor / (tile.blocks_per_multiprocessor + 1);
  const int least = task_.typical(tiles) > task_.target.multiprocessors ? excluding : 0;
  return std::move(prelude).finish(
      fmt::format("{} {}x{}x{} teams {}x{}x{} {}", product_.arithmetic(task_), tile.m, tile.n,
                  chunk_bytes_ / product_.element_bytes(), tile.blocks_per_multiprocessor, tile.teams,
                  tile.team_size, detail),
      min(tiles, most_blocks(tile)), tile.threads(), std::max(stage_bytes + kSharedOverhead, least));
}

// How many neighbouring columns each thread stores at once.
int WarpgroupFamily::run_length(const WarpgroupTile& tile) const {
  const bool stores_bytes = size_of(product_.fused[0].address.dtype) == 1;
  return stores_bytes && tile.n % 64 == 0 ? vector_length(product_.fused, 2, 16) : 8;
}

// How many groups of four runs of the epilogue's run-time operands fit in the spare registers.
int WarpgroupFamily::fetched_groups(const WarpgroupTile& tile) const {
  const int groups = tile.n / (4 * run_length(tile));
  int per_group = 0;
  for (const Access& operand : std::span(product_.fused).subspan(1)) {
    if (!operand.address.constant)
      per_group += tile.sums() / groups * static_cast<int>(size_of(operand.address.dtype)) / 4;
  }
  return std::clamp((tile.registers() - tile.sums() - 7 * run_length(tile)) / std::max(per_group, 1), 1,
                    groups);
}

// [columns, depth], with each tap's channels padded to whole chunks. Of every four runs of rows, number
// 8j + 2t + e holds column run * t + 2j + e, which is what leaves a run of columns with each thread.
Value WarpgroupFamily::packed_weights(const WarpgroupTile& tile) const {
  const int64_t run = run_length(tile);
  const std::string packing = fmt::format("wgmma {} {} {}", chunk_bytes_, run, product_.arrangement);
  return task_.lowering.packed(product_.weights, packing, [&] {
    const Value whole =
        padded(padded(product_.arranged_weights, 3, chunk_bytes_ / product_.element_bytes()), 1, 4 * run);
    const Dim depth = whole.dim(2) * whole.dim(3);
    const Value groups = ops::reshape(whole, {floor_div(whole.dim(1), 4 * run), 4, run / 2, depth * 2});
    return ops::cast(ops::reshape(ops::transpose(groups, {0, 2, 1, 3}), {whole.dim(1), depth}),
                     product_.element);
  });
}

}  // namespace kiln::cuda
