// The product for Hopper. Blocks are persistent. One thread feeds a ring of stages by bulk tensor copies,
// and teams of warpgroups multiply. Two teams take tiles in turn, so that one stores while the other
// multiplies.
//
// The depth is cut into chunks of kChunkBytes, each within one window tap, and a stage holds kChunks.
// The weights' rows are packed in an order that gives each thread kRun neighbouring columns out of every
// kGroup, so results go from registers to global memory in whole vectors.
#include "gemm.cuh"
#include "hopper.cuh"

constexpr int kTileN = TILE_N;
constexpr int kChunk = kChunkBytes / sizeof(Element);
constexpr int kChunksPerTap = ceil_div(CHANNELS, kChunk);
constexpr int kSteps = kTaps * kChunksPerTap / kChunks;
constexpr int kChunkBytesA = kTileM * kChunkBytes;
constexpr int kChunkBytesB = kTileN * kChunkBytes;
constexpr int kStageBytes = kChunks * (kChunkBytesA + kChunkBytesB);
constexpr int kSlabs = kTileM / kTeamSize / 64;  // Products of 64 rows for each warpgroup.
constexpr int kGroup = 4 * kRun;
constexpr int kConsumers = kTeams * kTeamSize * 128;
constexpr int kThreads = kConsumers + (kConsumerRegisters > 0 ? 128 : 32);

struct Ring {
  unsigned base;

  KILN_DEVICE unsigned a(int stage, int chunk) const {
    return base + stage * kStageBytes + chunk * kChunkBytesA;
  }
  KILN_DEVICE unsigned b(int stage, int chunk) const { return a(stage, kChunks) + chunk * kChunkBytesB; }
  KILN_DEVICE unsigned filled(int stage) const { return base + kStages * kStageBytes + stage * 8; }
  KILN_DEVICE unsigned emptied(int stage) const { return filled(kStages + stage); }
  KILN_DEVICE unsigned turn(int team) const { return filled(2 * kStages + team); }
};

struct Tile {
  int row;
  int column;
};

KILN_DEVICE unsigned tile_count(const Args& args) { return ceil_div(ROWS, kTileM) * ceil_div(COLUMNS, kTileN); }

KILN_DEVICE Tile tile_at(unsigned number) {
  constexpr unsigned kTilesN = ceil_div(COLUMNS, kTileN);
  return {int(number / kTilesN * kTileM), int(number % kTilesN * kTileN)};
}

KILN_DEVICE void produce(const Args& args, Ring ring) {
  unsigned count = 0;
  for (unsigned number = blockIdx.x; number < tile_count(args); number += gridDim.x) {
    const Tile tile = tile_at(number);
    const Pixel pixel = pixel_of(args, tile.row);
    const int x = pixel.position[2] * window_stride(2) - pad_before(args, 2);
    const int y = pixel.position[1] * window_stride(1) - pad_before(args, 1);
#pragma unroll 1
    for (unsigned step = 0; step < kSteps; ++step, ++count) {
      const int stage = count % kStages;
      wait_barrier(ring.emptied(stage), count / kStages % 2 ^ 1);
      arrive_expecting(ring.filled(stage), kStageBytes);
#pragma unroll
      for (int i = 0; i < kChunks; ++i) {
        const unsigned chunk = step * kChunks + i;
        const unsigned tap = chunk / kChunksPerTap;
        const int channel = chunk % kChunksPerTap * kChunk;
        if (kWindowed) {
          copy_pixels(ring.a(stage, i), args.maps[0], ring.filled(stage), channel, x, y, pixel.image,
                      tap_along(2, tap) * window_dilation(2), tap_along(1, tap) * window_dilation(1));
        } else {
          copy_tile(ring.a(stage, i), args.maps[0], ring.filled(stage), channel, tile.row);
        }
        copy_tile(ring.b(stage, i), args.maps[1], ring.filled(stage), chunk * kChunk, tile.column);
      }
    }
  }
}

using Sums = Sum[kSlabs][kTileN / 2];

/// Multiplies one tile, whose first stage is number `count` in the ring's whole history.
KILN_DEVICE void multiply_tile(Sums& sums, Ring ring, unsigned count, int first_slab, int next_team) {
  const bool leader = threadIdx.x % 32 == 0;
#pragma unroll 1
  for (int step = 0; step < kSteps; ++step, ++count) {
    const int stage = count % kStages;
    wait_barrier(ring.filled(stage), count / kStages % 2);
    const auto a = matrix_descriptor<kChunkBytes>(ring.a(stage, 0) + first_slab * 64 * kChunkBytes);
    const auto b = matrix_descriptor<kChunkBytes>(ring.b(stage, 0));
    begin_products();
#pragma unroll
    for (int i = 0; i < kChunks; ++i) {
#pragma unroll
      for (int byte = 0; byte < kChunkBytes; byte += 32) {
#pragma unroll
        for (int slab = 0; slab < kSlabs; ++slab) {
          start_product(sums[slab], a + (i * kChunkBytesA + slab * 64 * kChunkBytes + byte) / 16,
                        b + (i * kChunkBytesB + byte) / 16, step | i | byte);
        }
      }
    }
    end_product_group();
    wait_for_products<1>();
    if (step > 0 && leader) arrive(ring.emptied((count - 1) % kStages));
  }
  if (kTeams > 1 && leader) arrive(ring.turn(next_team));
  wait_for_products<0>();
  if (leader) arrive(ring.emptied((count - 1) % kStages));
  // Keeps every use of the sums after the wait.
#pragma unroll
  for (int i = 0; i < kSlabs * kTileN / 2; ++i)
    asm volatile("" : KILN_SUM(sums[i / (kTileN / 2)][i % (kTileN / 2)])::"memory");
}

/// One thread's part of a tile: kRows rows in each group of columns.
class TileWriter {
 public:
  static constexpr int kRows = kSlabs * 2;
  static constexpr int kGroups = kTileN / kGroup;

  KILN_DEVICE TileWriter(const Args& args, Tile tile, int first_slab)
      : row_(tile.row + first_slab * 64 + threadIdx.x / 32 % 4 * 16 + threadIdx.x % 32 / 4),
        column_(tile.column + threadIdx.x % 4 * kRun) {
    const int at[3] = {0, tile.row, smaller(tile.column + threadIdx.x % (kTileN / 8) * 8, COLUMNS - 8)};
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
        const int at[3] = {0, row(i), column_ + group * kGroup};
        if (at[1] < ROWS && inside(at[2])) fetched_[group % kFetchedGroups][i].finish(args, at, values);
      }
      if (group + kFetchedGroups < kGroups) fetch<false>(args, group + kFetchedGroups);
    }
  }

 private:
  static KILN_DEVICE bool inside(int column) { return COLUMNS % kTileN == 0 || column < COLUMNS; }
  KILN_DEVICE int row(int i) const { return row_ + i / 2 * 64 + i % 2 * 8; }

  template <bool Constants>
  KILN_DEVICE void fetch(const Args& args, int group) {
    const int column = column_ + group * kGroup;
#pragma unroll
    for (int i = 0; i < kRows; ++i) {
      const int at[3] = {0, smaller(row(i), ROWS - 1), inside(column) ? column : 0};
      fetched_[group % kFetchedGroups][i].template fetch_only<Constants>(args, at);
    }
  }

  int row_;
  int column_;
  Epilogue::Fetched<kRun> fetched_[kFetchedGroups][kRows];
};

KILN_DEVICE void consume(const Args& args, Ring ring, int warpgroup) {
  const int team = warpgroup / kTeamSize;
  const int first_slab = warpgroup % kTeamSize * kSlabs;
  Sums sums;
  for (unsigned round = team; blockIdx.x + round * gridDim.x < tile_count(args); round += kTeams) {
    TileWriter writer(args, tile_at(blockIdx.x + round * gridDim.x), first_slab);
    if (kTeams > 1) wait_barrier(ring.turn(team), round / kTeams % 2 ^ (team == 0));
    multiply_tile(sums, ring, round * kSteps, first_slab, (team + 1) % kTeams);
    writer.write(args, sums);
  }
}

KILN_KERNEL(kThreads, kBlocksPerSm) {
  extern __shared__ char shared[];
  const Ring ring{(unsigned(__cvta_generic_to_shared(shared)) + 1023) & ~1023U};
  if (threadIdx.x == kConsumers) {
    prefetch_map(args.maps[0]);
    prefetch_map(args.maps[1]);
    for (int stage = 0; stage < kStages; ++stage) {
      init_barrier(ring.filled(stage), 1);
      init_barrier(ring.emptied(stage), kTeamSize * 4);
    }
    for (int team = 0; team < kTeams; ++team) init_barrier(ring.turn(team), kTeamSize * 4);
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
  }
  prefetch_weights(args, kThreads);
  __syncthreads();

  // The shuffle tells the compiler that the value is the same across the warp.
  const int warpgroup = __shfl_sync(~0U, threadIdx.x / 128, 0);
  if (warpgroup == kConsumers / 128) {
    if constexpr (kConsumerRegisters > 0) asm volatile("setmaxnreg.dec.sync.aligned.u32 40;");
    wait_for_previous_kernel();
    if (threadIdx.x == kConsumers) produce(args, ring);
  } else {
    if constexpr (kConsumerRegisters > 0) {
      asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(kConsumerRegisters));
    }
    wait_for_previous_kernel();
    consume(args, ring, warpgroup);
  }
}
