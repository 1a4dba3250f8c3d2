// Tactics for gemm_wgmma.cu.
#include <algorithm>
#include <array>

#include "backend/cuda/product_costs.h"
#include "backend/cuda/warpgroups.h"

namespace kiln::cuda {
namespace {

struct RowTile : WarpgroupTile {
  int chunks = 1;
  int stages = 0;
};

// clang-format off
constexpr auto kRowTiles = std::to_array<WarpgroupTile>({
    {128, 256, 2, 1, 1}, {256, 128, 2, 1, 1}, {128, 192, 2, 1, 1}, {192, 192, 3, 1, 1}, {192, 128, 3, 1, 1},
    {128, 160, 2, 1, 1}, {256, 160, 2, 1, 1}, {192, 96, 3, 1, 1},  {128, 160, 1, 2, 1}, {64, 192, 1, 2, 1},
    {128, 128, 2, 1, 1}, {128, 128, 1, 2, 1}, {64, 256, 1, 2, 1},  {256, 64, 1, 2, 1},  {128, 96, 1, 2, 1},
    {256, 96, 2, 1, 1},  {128, 64, 1, 2, 1},  {128, 64, 1, 1, 2},  {128, 64, 2, 1, 2},  {64, 128, 1, 1, 2},
    {64, 96, 1, 1, 2},   {64, 64, 1, 1, 2},   {64, 64, 1, 1, 3},   {256, 32, 1, 1, 2},  {128, 32, 1, 1, 3},
    {64, 32, 1, 1, 2}});
// clang-format on

// The limits of a four-dimensional im2col tensor map.
bool copy_engine_takes_windows(const Product& product) {
  const auto small = [](const Dim& pad) {
    return pad.is_constant() && pad.constant() >= 0 && pad.constant() < 128;
  };
  return has_flat_window(product) &&
         std::ranges::all_of(std::span(product.window).last(2), [&](const WindowAxis& axis) {
           return axis.stride <= 8 && axis.span() <= 128 && small(axis.pad_before) && small(axis.pad_after);
         });
}

class RowFamily : WarpgroupFamily {
 public:
  RowFamily(const Task& task, const Product& product)
      : WarpgroupFamily(task, product), chunks_(product.taps * chunks_per_tap_) {}

  std::optional<RowTile> fitted(const WarpgroupTile& listed) const {
    constexpr int kMostChunks = 6, kNarrowBytes = 192;
    constexpr double kWorthFewerStages = 0.95;
    RowTile best = staged(listed, 1);
    if (!is_useful(best, tiles(best)) || best.stages < 2) return std::nullopt;
    // Several chunks share a stage, and so a wait, as long as the ring stays deep.
    const Bindings& opt = task_.lowering.opt();
    for (int chunks = 2; chunks <= kMostChunks; ++chunks) {
      const RowTile tile = staged(listed, chunks);
      if (chunks_ % chunks != 0 || 3 * stage_bytes(tile) > room(tile)) continue;
      if (chunks * chunk_bytes_ <= kNarrowBytes || cost(tile)(opt) < kWorthFewerStages * cost(best)(opt))
        best = tile;
    }
    return best;
  }

  Cost cost(const RowTile& tile) const {
    return warpgroup_cost(task_, product_, tile, tiles(tile),
                          {.left = product_.windowed ? Feeding::Windows : Feeding::Rows,
                           .chunk_bytes = chunk_bytes_,
                           .chunks = chunks_,
                           .left_rows = chunks_ * tile.m,
                           .right_rows = chunks_ * tile.n,
                           .waits = chunks_ / tile.chunks,
                           .copies = 2 * tile.chunks,
                           .stages = tile.stages});
  }

  Kernel make(const RowTile& tile) const {
    Prelude prelude = begin("gemm_wgmma", tile, product_.windowed ? windows(tile) : map_of_a({1}, {tile.m}));
    prelude.constant("kChunks", tile.chunks);
    prelude.constant("kStages", tile.stages);
    prelude.constant("kWindowed", product_.windowed ? 1 : 0);
    return finish(std::move(prelude), tile, fmt::format("stages {}x{}", tile.stages, tile.chunks), tiles(tile),
                  tile.stages * stage_bytes(tile));
  }

 private:
  RowTile staged(const WarpgroupTile& listed, int chunks) const {
    constexpr int kMostStages = 8;
    RowTile tile{listed, chunks};
    const auto useful = std::clamp<int64_t>(chunks_ / chunks * rounds(tile, tiles(tile)), 2, kMostStages);
    tile.stages = static_cast<int>(std::min<int64_t>(useful, room(tile) / stage_bytes(tile)));
    return tile;
  }

  Dim tiles(const RowTile& tile) const {
    return ceil_div(product_.rows, tile.m) * ceil_div(product_.columns, tile.n);
  }
  int stage_bytes(const RowTile& tile) const { return (tile.m + tile.n) * chunk_bytes_ * tile.chunks; }

  TensorMap windows(const RowTile& tile) const {
    TensorMap map = map_of_a({4, 3, 1}, {tile.m});
    TensorMap::Windows& windows = map.windows.emplace();
    for (const WindowAxis& axis : {product_.window[2], product_.window[1]}) {
      windows.lower_corner.push_back(-axis.pad_before);
      windows.upper_corner.push_back(axis.pad_after - (axis.span() - 1));
      windows.strides.push_back(axis.stride);
    }
    return map;
  }

  int64_t chunks_;
};

}  // namespace

std::vector<Tactic> wgmma_tactics(const Task& task, const Product& product) {
  if (!copy_engine_takes(task, product) || (product.windowed && !copy_engine_takes_windows(product))) return {};
  return tactics_of(RowFamily(task, product), kRowTiles);
}

}  // namespace kiln::cuda
