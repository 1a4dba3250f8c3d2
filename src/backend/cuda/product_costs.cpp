#include "backend/cuda/product_costs.h"

#include <algorithm>
#include <cmath>

namespace kiln::cuda {

Cost warpgroup_cost(const Target& target, const Product&, const WarpgroupTile& tile, const Dim& tiles,
                    const Feeding& feeding) {
  // Narrow products wait for shared memory, and narrow chunks for the copy engine.
  const double arithmetic = static_cast<double>(feeding.chunks) * feeding.chunk_bytes / 32 * tile.m / 64 *
                            std::max(tile.n / 2.0, 16 + tile.n / 4.0);
  const double loads = static_cast<double>(feeding.copied_rows) * std::max(feeding.chunk_bytes, 96) / 56;
  const double latency = static_cast<double>(feeding.waits) * (40 + 700.0 / feeding.stages);
  const double ending = 300 + 1.0 * tile.m * tile.n / 12;
  const double start = 2600 + static_cast<double>(feeding.resident_rows);
  return [=, multiprocessors = target.multiprocessors](const Bindings& bindings) {
    const double waves = std::ceil(static_cast<double>(tiles.evaluate(bindings)) / multiprocessors);
    const double together = std::clamp<double>(waves, 1, tile.blocks_per_multiprocessor);
    const double product = std::max({arithmetic, loads, latency / together});
    const bool overlaps = tile.teams > 1 || together > 1;
    return start + ending + product + (waves - 1) * (overlaps ? std::max(product, ending) : product + ending);
  };
}

}  // namespace kiln::cuda
