// What the products' kernels are expected to cost.
#pragma once

#include "backend/cuda/warpgroups.h"

namespace kiln::cuda {

/// A block of gemm_mma.cu.
struct MmaTile {
  int m;
  int n;
  int depth_bytes;
  int warps_m;
  int warps_n;
  int warps_k;
  int stages;

  int warps() const { return warps_m * warps_n * warps_k; }
  int shared_bytes() const {
    return std::max(stages * (m + n) * (depth_bytes + 16), warps_k * m * (n + 8) * 4);
  }
};

/// `whole_b` says whether B is copied 16 bytes at a time.
Cost mma_cost(const Task& task, const Product& product, const MmaTile& tile, const Dim& blocks, int64_t slices,
              bool whole_b);

/// How one tile's operands reach a warpgroup's shared memory.
struct Feeding {
  enum Left { Rows, Windows, Patches };

  Left left = Rows;
  int chunk_bytes = 0;
  int64_t chunks = 0;
  int64_t left_rows = 0;  ///< Those that are copied. Each is one chunk wide.
  int64_t right_rows = 0;
  int64_t waits = 0;
  int copies = 0;  ///< For each wait.
  int stages = 0;
};

Cost warpgroup_cost(const Task& task, const Product& product, const WarpgroupTile& tile, const Dim& tiles,
                    const Feeding& feeding);

}  // namespace kiln::cuda
