// The host's side of warpgroups.cuh, which Hopper's two families of products share.
#pragma once

#include "backend/cuda/product.h"

namespace kiln::cuda {

struct WarpgroupTile {
  int m;
  int n;
  int team_size;  ///< Warpgroups that share a tile.
  int teams;
  int blocks_per_multiprocessor;

  int warpgroups() const { return team_size * teams; }
  int sums() const { return m * n / (team_size * 128); }
  /// Where the sums fill an even share of the registers, the producer's warpgroup gives up most of its own.
  bool trades_registers() const { return warpgroups() > 1 && sums() > 64; }
  int threads() const { return warpgroups() * 128 + (trades_registers() ? 128 : 32); }
  int registers() const;
};

/// Whether Hopper's copy engine can read the operands, any window aside.
bool copy_engine_takes(const Task& task, const Product& product);
/// Whether the window slides over at most two axes of an input that is not empty.
bool has_flat_window(const Product& product);

class WarpgroupFamily {
 protected:
  WarpgroupFamily(const Task& task, const Product& product);

  /// Whether the tile suits a product that has `tiles` of them.
  bool is_useful(const WarpgroupTile& tile, const Dim& tiles) const;
  /// How many tiles each block typically takes.
  int64_t rounds(const WarpgroupTile& tile, const Dim& tiles) const;
  /// The shared memory for one block's stages.
  int room(const WarpgroupTile& tile) const;
  /// A's channels, and then these coordinates of it.
  TensorMap map_of_a(const std::vector<int>& coordinates, Extents box) const;

  /// Writes what warpgroups.cuh reads.
  Prelude begin(std::string function, const WarpgroupTile& tile, TensorMap a) const;
  Kernel finish(Prelude prelude, const WarpgroupTile& tile, std::string_view detail, const Dim& tiles,
                int stage_bytes) const;

  const Task& task_;
  const Product& product_;
  int chunk_bytes_;
  int64_t chunks_per_tap_;

 private:
  int64_t most_blocks(const WarpgroupTile& tile) const;
  int run_length(const WarpgroupTile& tile) const;
  int fetched_groups(const WarpgroupTile& tile) const;
  Value packed_weights(const WarpgroupTile& tile) const;
};

}  // namespace kiln::cuda
