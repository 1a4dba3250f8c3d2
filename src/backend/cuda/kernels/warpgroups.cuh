// What Hopper's products share. Blocks are persistent. One thread feeds rings of stages by bulk tensor copies,
// and teams of warpgroups multiply. Two teams take tiles in turn, so that one stores while the other
// multiplies.
//
// The depth is cut into chunks of kChunkBytes, each within one window tap. The weights' rows are packed in an
// order that gives each thread kRun neighbouring columns out of every kGroup, so results go from registers to
// global memory in whole vectors.
#pragma once

#include "gemm.cuh"
#include "hopper.cuh"

constexpr int kTileN = TILE_N;
constexpr unsigned kTilesN = ceil_div(COLUMNS, kTileN);
constexpr int kChunk = kChunkBytes / sizeof(Element);
constexpr int kChunksPerTap = ceil_div(CHANNELS, kChunk);
constexpr int kChunkBytesB = kTileN * kChunkBytes;
constexpr int kSlabs = kTileM / kTeamSize / 64;  // Products of 64 rows for each warpgroup.
constexpr int kGroup = 4 * kRun;
constexpr int kConsumers = kTeams * kTeamSize * 128;
constexpr int kThreads = kConsumers + (kConsumerRegisters > 0 ? 128 : 32);

using Sums = Sum[kSlabs][kTileN / 2];

/// Stages in shared memory. A `count` numbers a stage in the ring's whole history.
template <int Stages, int StageBytes>
struct Ring {
  static constexpr int kBytes = Stages * StageBytes;
  static constexpr int kBarrierBytes = Stages * 16;

  unsigned data;
  unsigned barriers;

  KILN_DEVICE void init() const {
    for (int stage = 0; stage < Stages; ++stage) {
      init_barrier(filled(stage), 1);
      init_barrier(emptied(stage), kTeamSize * 4);
    }
  }
  KILN_DEVICE unsigned stage(unsigned count) const { return data + count % Stages * StageBytes; }
  KILN_DEVICE unsigned filled(unsigned count) const { return barriers + count % Stages * 8; }
  KILN_DEVICE unsigned emptied(unsigned count) const { return filled(count) + Stages * 8; }

  /// Waits until the stage is free, and says how many bytes will fill it.
  KILN_DEVICE void claim(unsigned count, int bytes = StageBytes) const {
    wait_barrier(emptied(count), count / Stages % 2 ^ 1);
    arrive_expecting(filled(count), bytes);
  }
  KILN_DEVICE void await(unsigned count) const { wait_barrier(filled(count), count / Stages % 2); }
  KILN_DEVICE void release(unsigned count) const {
    if (threadIdx.x % 32 == 0) arrive(emptied(count));
  }
};

/// One thread's part of a tile: kRows rows in each group of columns. A slab is eight lines of eight rows, and
/// Tile::row() gives ROWS or more for one that is outside the result.
template <class Tile>
class TileWriter {
 public:
  static constexpr int kRows = kSlabs * 2;
  static constexpr int kGroups = kTileN / kGroup;

  KILN_DEVICE TileWriter(const Args& args, Tile tile, int first_slab)
      : tile_(tile), first_slab_(first_slab), column_(tile.column + threadIdx.x % 4 * kRun) {
    const int at[3] = {0, tile.row(args, 0, 0, 0),
                       smaller(tile.column + threadIdx.x % (kTileN / 8) * 8, COLUMNS - 8)};
    Epilogue::touch_constants(args, at);
#pragma unroll
    for (int group = 0; group < kFetchedGroups; ++group) fetch<false>(args, group);
  }

  KILN_DEVICE void write(const Args& args, const Sums& sums) {
#pragma unroll
    for (int group = 0; group < kGroups; ++group) {
      fetch<true>(args, group);
#pragma unroll
      for (int i = 0; i < kRows; ++i) {
        Sum values[kRun];
#pragma unroll
        for (int j = 0; j < kRun; ++j)
          values[j] = sums[i / 2][group * kGroup / 2 + j / 2 * 4 + i % 2 * 2 + j % 2];
        const int at[3] = {0, row(args, i), column_ + group * kGroup};
        if (at[1] < ROWS && inside(at[2])) fetched_[group % kFetchedGroups][i].finish(args, at, values);
      }
      if (group + kFetchedGroups < kGroups) fetch<false>(args, group + kFetchedGroups);
    }
  }

 private:
  static KILN_DEVICE bool inside(int column) { return COLUMNS % kTileN == 0 || column < COLUMNS; }
  KILN_DEVICE int row(const Args& args, int i) const {
    return tile_.row(args, first_slab_ + i / 2, threadIdx.x / 32 % 4 * 2 + i % 2, threadIdx.x % 32 / 4);
  }

  template <bool Constants>
  KILN_DEVICE void fetch(const Args& args, int group) {
    const int column = column_ + group * kGroup;
#pragma unroll
    for (int i = 0; i < kRows; ++i) {
      const int at[3] = {0, smaller(row(args, i), ROWS - 1), inside(column) ? column : 0};
      fetched_[group % kFetchedGroups][i].template fetch_only<Constants>(args, at);
    }
  }

  Tile tile_;
  int first_slab_;
  int column_;
  Epilogue::Fetched<kRun> fetched_[kFetchedGroups][kRows];
};

/// The number of this block's tile in `round`, of `count` in all.
KILN_DEVICE unsigned tile_number(const Args& args, unsigned round, unsigned count) {
  return in_order(args, blockIdx.x + round * gridDim.x, count);
}

KILN_DEVICE bool has_round(unsigned round, unsigned count) { return blockIdx.x + round * gridDim.x < count; }

template <class Feed>
KILN_DEVICE void consume(const Args& args, const Feed& feed, unsigned turns, int warpgroup) {
  using Tile = typename Feed::Tile;
  const int team = warpgroup / kTeamSize;
  const int first_slab = warpgroup % kTeamSize * kSlabs;
  const unsigned count = Tile::count(args);
  Sums sums;
  for (unsigned round = team; has_round(round, count); round += kTeams) {
    TileWriter<Tile> writer(args, Tile(args, tile_number(args, round, count)), first_slab);
    if (kTeams > 1) wait_barrier(turns + team * 8, round / kTeams % 2 ^ (team == 0));
    feed.multiply(sums, round, first_slab);
    if (kTeams > 1 && threadIdx.x % 32 == 0) arrive(turns + (team + 1) % kTeams * 8);
    wait_for_products<0>();
    feed.release_last(round);
    // Keeps every use of the sums after the wait.
#pragma unroll
    for (int i = 0; i < kSlabs * kTileN / 2; ++i)
      asm volatile("" : KILN_SUM(sums[i / (kTileN / 2)][i % (kTileN / 2)])::"memory");
    writer.write(args, sums);
  }
}

/// A whole kernel. Feed lays kBytes of rings and barriers over shared memory. Its producer calls
/// fetch_weights() while the previous kernel still runs, and then produce(). Its multiply() leaves one group
/// of products running, whose stages release_last() gives back.
template <class Feed>
KILN_DEVICE void run_warpgroups(const Args& args) {
  extern __shared__ char shared[];
  const unsigned base = (unsigned(__cvta_generic_to_shared(shared)) + 1023) & ~1023U;
  const Feed feed(base);
  const unsigned turns = base + Feed::kBytes;
  if (threadIdx.x == kConsumers) {
    prefetch_map(args.maps[0]);
    prefetch_map(args.maps[1]);
    feed.init();
    for (int team = 0; team < kTeams; ++team) init_barrier(turns + team * 8, kTeamSize * 4);
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
  }
  prefetch_weights(args, kThreads);
  __syncthreads();

  // The shuffle tells the compiler that the value is the same across the warp.
  const int warpgroup = __shfl_sync(~0U, threadIdx.x / 128, 0);
  if (warpgroup == kConsumers / 128) {
    if constexpr (kConsumerRegisters > 0) asm volatile("setmaxnreg.dec.sync.aligned.u32 40;");
    if (threadIdx.x == kConsumers) feed.fetch_weights(args);
    wait_for_previous_kernel();
    if (threadIdx.x == kConsumers) feed.produce(args);
  } else {
    if constexpr (kConsumerRegisters > 0) {
      asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(kConsumerRegisters));
    }
    wait_for_previous_kernel();
    consume(args, feed, turns, warpgroup);
  }
}
