// Tactics for gemm_wgmma.cu.
#include <algorithm>
#include <array>
#include <cmath>

#include "backend/cuda/product.h"
#include "ops/ops.h"

namespace kiln::cuda {
namespace {

constexpr int kSharedPerMultiprocessor = 228 * 1024;
constexpr int kSharedOverhead = 1024 + 256;  // Alignment and barriers.
constexpr int kMostStages = 8;

struct WarpgroupTile {
  int m;
  int n;
  int team_size;  // Warpgroups that share a tile.
  int teams;
  int blocks_per_multiprocessor;
  int chunk_bytes = 128;
  int chunks = 1;
  int stages = 0;

  int warpgroups() const { return team_size * teams; }
  int sums() const { return m * n / (team_size * 128); }
  int stage_bytes() const { return (m + n) * chunk_bytes * chunks; }
  /// Where the sums fill an even share of the registers, the producer's warpgroup gives up most of its own.
  bool trades_registers() const { return warpgroups() > 1 && sums() > 64; }
  int threads() const { return warpgroups() * 128 + (trades_registers() ? 128 : 32); }
  int registers() const {
    if (trades_registers()) return warpgroups() == 2 ? 232 : 152;
    const int warps_per_scheduler = (threads() / 32 * blocks_per_multiprocessor + 3) / 4;
    return std::min(248, 512 / warps_per_scheduler / 8 * 8);
  }
};

// clang-format off
constexpr auto kWarpgroupTiles = std::to_array<WarpgroupTile>({
    {128, 256, 2, 1, 1}, {256, 128, 2, 1, 1}, {128, 192, 2, 1, 1}, {192, 192, 3, 1, 1}, {192, 128, 3, 1, 1},
    {128, 128, 2, 1, 1}, {128, 128, 1, 2, 1}, {64, 256, 1, 2, 1},  {256, 64, 1, 2, 1},  {128, 96, 1, 2, 1},
    {256, 96, 2, 1, 1},  {128, 64, 1, 2, 1},  {128, 64, 1, 1, 2},  {128, 64, 2, 1, 2},  {64, 128, 1, 1, 2},
    {64, 96, 1, 1, 2},   {64, 64, 1, 1, 2},   {64, 64, 1, 1, 3},   {256, 32, 1, 1, 2},  {128, 32, 1, 1, 3},
    {64, 32, 1, 1, 2}});
// clang-format on

bool within(const Dim& dim, int64_t low, int64_t high) {
  return dim.is_constant() && dim.constant() >= low && dim.constant() <= high;
}

// Windows of padding alone can make results from an empty image, which no tensor map can describe.
bool may_read_nothing(const WindowAxis& axis, const Dim& size) {
  return size.lowest() < 1 && (axis.pad_before + axis.pad_after).highest() >= static_cast<double>(axis.span());
}

// The limits of a four-dimensional im2col tensor map.
bool copy_engine_takes_windows(const Product& product) {
  const WindowAxis& depth = product.window[0];
  const bool flat =
      product.input_sizes[0] == 1 && product.output_sizes[0] == 1 && depth.size == 1 && depth.pad_before == 0;
  for (const int axis : {1, 2}) {
    if (may_read_nothing(product.window[axis], product.input_sizes[axis])) return false;
  }
  return flat && !product.transposed &&
         std::ranges::all_of(std::span(product.window).last(2), [](const WindowAxis& axis) {
           return axis.stride <= 8 && axis.span() <= 128 && within(axis.pad_before, 0, 127) &&
                  within(axis.pad_after, 0, 127);
         });
}

bool copy_engine_takes(const Task& task, const Product& product) {
  if (!task.target.has_wgmma() || product.exact(task) || !product.weights || product.batches != 1) return false;
  if (!product.whole_pieces_of_a() || !product.channels.is_constant() || !product.columns.is_constant())
    return false;
  if (vector_length(product.fused, 2) != 8) return false;
  const auto forwards = [&](const Coordinate& runs) {
    return runs.empty() || (runs.size() == 1 && runs[0].stride.lowest() >= 0 && runs[0].stride != 0);
  };
  return std::ranges::all_of(product.a.coordinates, forwards) &&
         (!product.windowed || copy_engine_takes_windows(product));
}

class WgmmaLowering {
 public:
  WgmmaLowering(const Task& task, const Product& product)
      : task_(task), product_(product), channel_bytes_(product.channels.constant() * product.element_bytes()) {}

  /// The widest chunk that wastes little on padding the channels.
  int chunk_bytes() const {
    for (const int bytes : {128, 64}) {
      if ((channel_bytes_ + bytes - 1) / bytes * bytes * 4 <= channel_bytes_ * 5) return bytes;
    }
    return 32;
  }

  std::optional<WarpgroupTile> fitted(WarpgroupTile tile) const {
    if (tile.n >= 2 * product_.columns.constant() && tile.n > 32) return std::nullopt;
    if (tile.teams > 1 && rounds(tile) < 2) return std::nullopt;
    const int room =
        std::min(task_.target.shared_bytes, kSharedPerMultiprocessor / tile.blocks_per_multiprocessor - 1024) -
        kSharedOverhead;
    tile.chunk_bytes = chunk_bytes();
    // Several narrow chunks share a stage, and so a wait, as long as the ring stays deep.
    for (int chunks = 2; chunks * tile.chunk_bytes <= 192; ++chunks) {
      if (chunk_count(tile) % chunks == 0 && (tile.m + tile.n) * tile.chunk_bytes * chunks * 3 <= room)
        tile.chunks = chunks;
    }
    const int64_t useful = std::clamp<int64_t>(chunk_count(tile) / tile.chunks * rounds(tile), 2, kMostStages);
    tile.stages = static_cast<int>(std::min<int64_t>(useful, room / tile.stage_bytes()));
    return tile.stages >= 2 ? std::optional(tile) : std::nullopt;
  }

  double cycles(const WarpgroupTile& tile) const {
    const auto chunks = static_cast<double>(chunk_count(tile));
    const double per_multiprocessor =
        std::ceil(static_cast<double>(task_.typical(tiles(tile))) / task_.target.multiprocessors);
    // Narrow products wait for shared memory, and narrow chunks for the copy engine.
    const double arithmetic =
        chunks * tile.chunk_bytes / 32 * tile.m / 64 * std::max(tile.n / 2.0, 16 + tile.n / 4.0);
    const double loads = chunks * (tile.m + tile.n) * std::max(tile.chunk_bytes, 96) / 56;
    const double latency = chunks / tile.chunks * (40 + 700.0 / tile.stages);
    const double together = std::min<double>(tile.blocks_per_multiprocessor, per_multiprocessor);
    const double product = std::max({arithmetic, loads, latency / together});
    const double ending = 300 + 1.0 * tile.m * tile.n / 12;
    const bool overlaps = tile.teams > 1 || together > 1;
    return 2600 + ending + product +
           (per_multiprocessor - 1) * (overlaps ? std::max(product, ending) : product + ending);
  }

  Kernel make(const WarpgroupTile& tile) const {
    const Value packed = packed_weights(tile);
    const Address weights{packed, -1, packed.dtype(), 0};
    Prelude prelude = product_prelude(task_, product_, "gemm_wgmma", weights);
    prelude.tensor_map(map_of_a(tile));
    prelude.tensor_map(
        {weights, {packed.dim(1), packed.dim(0)}, {packed.dim(1)}, tile.chunk_bytes, tile.n, {}});
    prelude.macro("HALF_PRECISION", product_.element == DType::F16 ? "1" : "0");
    if (is_levels(product_.element))
      prelude.macro("LEFT_LEVELS", product_.left_element() == DType::Q8 ? R"("s8")" : R"("u8")");
    prelude.constant("kRun", run_length(tile));
    prelude.size("TILE_N", tile.n);
    prelude.constant("kTileM", tile.m);
    prelude.constant("kTeamSize", tile.team_size);
    prelude.constant("kTeams", tile.teams);
    prelude.constant("kBlocksPerSm", tile.blocks_per_multiprocessor);
    prelude.constant("kChunkBytes", tile.chunk_bytes);
    prelude.constant("kChunks", tile.chunks);
    prelude.constant("kStages", tile.stages);
    prelude.constant("kWindowed", product_.windowed ? 1 : 0);
    prelude.constant("kConsumerRegisters", tile.trades_registers() ? tile.registers() : 0);
    prelude.constant("kFetchedGroups", fetched_groups(tile));
    return std::move(prelude).finish(
        fmt::format("{} {}x{}x{} teams {}x{}x{} stages {}", product_.arithmetic(task_), tile.m, tile.n,
                    tile.chunk_bytes * tile.chunks / product_.element_bytes(), tile.blocks_per_multiprocessor,
                    tile.teams, tile.team_size, tile.stages),
        min(tiles(tile), most_blocks(tile)), tile.threads(),
        tile.stages * tile.stage_bytes() + kSharedOverhead);
  }

 private:
  Dim tiles(const WarpgroupTile& tile) const {
    return ceil_div(product_.rows, tile.m) * ceil_div(product_.columns, tile.n);
  }
  int64_t most_blocks(const WarpgroupTile& tile) const {
    return int64_t{task_.target.multiprocessors} * tile.blocks_per_multiprocessor;
  }
  int64_t rounds(const WarpgroupTile& tile) const {
    return (task_.typical(tiles(tile)) + most_blocks(tile) - 1) / most_blocks(tile);
  }
  int64_t chunk_count(const WarpgroupTile& tile) const {
    return product_.taps * ((channel_bytes_ + tile.chunk_bytes - 1) / tile.chunk_bytes);
  }

  // How many neighbouring columns each thread stores at once.
  int run_length(const WarpgroupTile& tile) const {
    const bool stores_bytes = size_of(product_.fused[0].address.dtype) == 1;
    return stores_bytes && tile.n % 64 == 0 ? vector_length(product_.fused, 2, 16) : 8;
  }

  // How many groups of four runs of the epilogue's run-time operands fit in the spare registers.
  int fetched_groups(const WarpgroupTile& tile) const {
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
  Value packed_weights(const WarpgroupTile& tile) const {
    const int64_t run = run_length(tile);
    const std::string packing = fmt::format("wgmma {} {} {}", tile.chunk_bytes, run, product_.arrangement);
    return task_.lowering.packed(product_.weights, packing, [&] {
      const Value whole =
          padded(padded(product_.arranged_weights, 3, tile.chunk_bytes / product_.element_bytes()), 1, 4 * run);
      const Dim depth = whole.dim(2) * whole.dim(3);
      const Value groups = ops::reshape(whole, {floor_div(whole.dim(1), 4 * run), 4, run / 2, depth * 2});
      return ops::cast(ops::reshape(ops::transpose(groups, {0, 2, 1, 3}), {whole.dim(1), depth}),
                       product_.element);
    });
  }

  TensorMap map_of_a(const WarpgroupTile& tile) const {
    TensorMap map{product_.a.address, {product_.channels}, {}, tile.chunk_bytes, tile.m, {}};
    for (const int coordinate : product_.windowed ? std::vector{4, 3, 1} : std::vector{1}) {
      const Coordinate& runs = product_.a.coordinates[coordinate];
      const Dim dense = map.shape.back() * (map.strides.empty() ? 1 : map.strides.back());
      map.strides.push_back(runs.empty() ? dense : runs[0].stride);
      map.shape.push_back(extent_of(runs));
    }
    if (!product_.windowed) return map;
    TensorMap::Windows& windows = map.windows.emplace();
    for (const WindowAxis& axis : {product_.window[2], product_.window[1]}) {
      windows.lower_corner.push_back(-axis.pad_before);
      windows.upper_corner.push_back(axis.pad_after - (axis.span() - 1));
      windows.strides.push_back(axis.stride);
    }
    return map;
  }

  const Task& task_;
  const Product& product_;
  int64_t channel_bytes_;
};

}  // namespace

std::vector<Tactic> wgmma_tactics(const Task& task, const Product& product) {
  if (!copy_engine_takes(task, product)) return {};
  return tactics_of(WgmmaLowering(task, product), kWarpgroupTiles);
}

}  // namespace kiln::cuda
