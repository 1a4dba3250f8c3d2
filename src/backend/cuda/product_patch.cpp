// Tactics for gemm_patch.cu.
#include <algorithm>
#include <array>

#include "backend/cuda/product_costs.h"
#include "backend/cuda/warpgroups.h"

namespace kiln::cuda {
namespace {

struct PatchTile : WarpgroupTile {
  int width = 8;
  int patch_stages = 0;
  int taps_per_stage = 0;
  int stages = 0;
  bool resident = false;

  int height() const { return m / width; }
};

// clang-format off
constexpr auto kPatchTiles = std::to_array<WarpgroupTile>({
    {128, 256, 2, 1, 1}, {256, 128, 2, 1, 1}, {128, 128, 2, 1, 1}, {128, 128, 1, 2, 1}, {256, 96, 2, 1, 1},
    {128, 96, 1, 2, 1},  {256, 64, 1, 2, 1},  {128, 64, 1, 2, 1},  {64, 64, 1, 2, 1},   {128, 64, 2, 1, 1},
    {64, 128, 1, 1, 2},  {64, 96, 1, 1, 2},   {64, 64, 1, 1, 2},   {256, 32, 1, 1, 2},  {128, 32, 1, 1, 3},
    {64, 32, 1, 1, 2},   {64, 32, 1, 1, 4}});
// clang-format on

class PatchFamily : WarpgroupFamily {
 public:
  PatchFamily(const Task& task, const Product& product) : WarpgroupFamily(task, product) {}

  std::optional<PatchTile> fitted(const WarpgroupTile& listed) const {
    constexpr int64_t kMostStages = 8, kMostPatchStages = 4;
    PatchTile tile = best_shape(listed);
    if (!is_useful(tile, tiles(tile)) || patch_pixels(tile) > 3 * int64_t{tile.m}) return std::nullopt;
    const int64_t patches = chunks_per_tap_ * rounds(tile, tiles(tile));
    const int64_t spare = room(tile) - 2 * patch_bytes(tile);
    const int64_t tap_bytes = int64_t{tile.n} * chunk_bytes_;

    tile.resident = product_.columns.constant() <= tile.n && chunks_per_tap_ <= kMostStages &&
                    chunks_per_tap_ * product_.taps * tap_bytes <= spare;
    const int64_t window_row = product_.window[2].size;
    const int64_t taps = tile.resident ? product_.taps : 4 * window_row * tap_bytes <= spare ? window_row : 1;
    tile.taps_per_stage = static_cast<int>(taps);
    tile.stages = static_cast<int>(
        tile.resident ? chunks_per_tap_
                      : std::min({kMostStages, spare / (taps * tap_bytes), patches * product_.taps / taps}));
    if (tile.stages < 2 && !tile.resident) return std::nullopt;
    tile.patch_stages = static_cast<int>(std::clamp<int64_t>(
        std::min(patches, (room(tile) - weight_bytes(tile)) / patch_bytes(tile)), 2, kMostPatchStages));
    return tile;
  }

  Cost cost(const PatchTile& tile) const {
    const int64_t chunks = chunks_per_tap_ * product_.taps;
    return warpgroup_cost(task_, product_, tile, tiles(tile),
                          {.left = Feeding::Patches,
                           .chunk_bytes = chunk_bytes_,
                           .chunks = chunks,
                           .left_rows = chunks_per_tap_ * patch_pixels(tile),
                           .right_rows = tile.resident ? 0 : chunks * tile.n,
                           .waits = chunks / tile.taps_per_stage,
                           .copies = tile.resident ? 0 : tile.taps_per_stage,
                           .stages = tile.resident ? tile.patch_stages : tile.stages});
  }

  Kernel make(const PatchTile& tile) const {
    Prelude prelude =
        begin("gemm_patch", tile, map_of_a({4, 3, 1}, {patch_width(tile), patch_height(tile), 1}));
    prelude.constant("kSlabsAcross", tile.width / 8);
    prelude.constant("kPatchWidth", patch_width(tile));
    prelude.constant("kPatchHeight", patch_height(tile));
    prelude.constant("kPatchStages", tile.patch_stages);
    prelude.constant("kTapsPerStage", tile.taps_per_stage);
    prelude.constant("kStages", tile.stages);
    prelude.constant("kResident", tile.resident ? 1 : 0);
    prelude.divisors("tiles_along", tiles_along(tile));
    prelude.size("TILE_COUNT", tiles(tile));
    return finish(std::move(prelude), tile,
                  fmt::format("patches {}x{}x{} stages {}x{}{}", tile.patch_stages, tile.height(), tile.width,
                              tile.stages, tile.taps_per_stage, tile.resident ? " resident" : ""),
                  tiles(tile), static_cast<int>(tile.patch_stages * patch_bytes(tile) + weight_bytes(tile)));
  }

 private:
  /// The rectangle that needs the fewest tiles, and then the one with the smallest patch.
  PatchTile best_shape(const WarpgroupTile& listed) const {
    PatchTile best{listed};
    const auto waste = [&](const PatchTile& tile) {
      const bool known = product_.output_sizes[1].is_constant() && product_.output_sizes[2].is_constant();
      return std::pair(known ? element_count(tiles_along(tile)).constant() : 0, patch_pixels(tile));
    };
    for (PatchTile tile{listed}; tile.height() >= 8; tile.width *= 2) {
      if (waste(tile) <= waste(best)) best = tile;
    }
    return best;
  }

  Shape tiles_along(const PatchTile& tile) const {
    return {ceil_div(product_.output_sizes[1], tile.height()), ceil_div(product_.output_sizes[2], tile.width)};
  }
  Dim tiles(const PatchTile& tile) const {
    return extent_of(product_.a.coordinates[1]) * element_count(tiles_along(tile)) *
           ceil_div(product_.columns, tile.n);
  }
  int64_t patch_height(const PatchTile& tile) const { return tile.height() + product_.window[1].span() - 1; }
  int64_t patch_width(const PatchTile& tile) const { return tile.width + product_.window[2].span() - 1; }
  int64_t patch_pixels(const PatchTile& tile) const { return patch_height(tile) * patch_width(tile); }
  int64_t patch_bytes(const PatchTile& tile) const {
    return (patch_pixels(tile) * chunk_bytes_ + 1023) / 1024 * 1024;
  }
  int64_t weight_bytes(const PatchTile& tile) const {
    return int64_t{tile.stages} * tile.taps_per_stage * tile.n * chunk_bytes_;
  }
};

}  // namespace

std::vector<Tactic> patch_tactics(const Task& task, const Product& product) {
  constexpr int64_t kMostTaps = 25;
  const auto dense = [](const WindowAxis& axis) { return axis.stride == 1 && axis.span() <= 32; };
  if (product.taps == 1 || product.taps > kMostTaps || !copy_engine_takes(task, product) ||
      !has_flat_window(product) || !std::ranges::all_of(product.window, dense)) {
    return {};
  }
  return tactics_of(PatchFamily(task, product), kPatchTiles);
}

}  // namespace kiln::cuda
