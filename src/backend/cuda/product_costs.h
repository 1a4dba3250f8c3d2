// What the products' kernels are expected to cost.
#pragma once

#include "backend/cuda/warpgroups.h"

namespace kiln::cuda {

/// How one tile's operands reach shared memory.
struct Feeding {
  int chunk_bytes = 0;
  int64_t chunks = 0;
  int64_t copied_rows = 0;    ///< Each is one chunk wide.
  int64_t resident_rows = 0;  ///< Copied once for all of a block's tiles.
  int64_t waits = 0;
  int stages = 0;
};

Cost warpgroup_cost(const Target& target, const Product& product, const WarpgroupTile& tile, const Dim& tiles,
                    const Feeding& feeding);

}  // namespace kiln::cuda
