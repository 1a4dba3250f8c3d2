// The product for Hopper. A tile is a run of rows, and a stage holds kChunks chunks of both operands.
#include "warpgroups.cuh"

constexpr int kSteps = kTaps * kChunksPerTap / kChunks;
constexpr int kChunkBytesA = kTileM * kChunkBytes;

class RowFeed {
  using Stages = Ring<kStages, kChunks*(kChunkBytesA + kChunkBytesB)>;
  static constexpr int kEarlySteps = smaller(kSteps, kStages);

 public:
  struct Tile {
    static KILN_DEVICE unsigned count(const Args& args) { return ceil_div(ROWS, kTileM) * kTilesN; }
    KILN_DEVICE Tile(const Args&, unsigned number)
        : first(number / kTilesN * kTileM), column(number % kTilesN * kTileN) {}
    KILN_DEVICE int row(const Args&, int slab, int line, int place) const {
      return first + slab * 64 + line * 8 + place;
    }

    int first;
    int column;
  };

  static constexpr int kBytes = Stages::kBytes + Stages::kBarrierBytes;

  KILN_DEVICE explicit RowFeed(unsigned base) : ring_{base, base + Stages::kBytes} {}
  KILN_DEVICE void init() const { ring_.init(); }

  KILN_DEVICE void fetch_weights(const Args& args) const {
    const Tile tile(args, tile_number(args, 0, Tile::count(args)));
#pragma unroll 1
    for (unsigned step = 0; step < kEarlySteps; ++step) begin_stage(args, tile, step, step);
  }

  KILN_DEVICE void produce(const Args& args) const {
    unsigned count = 0;
    for (unsigned round = 0; has_round(round, Tile::count(args)); ++round) {
      const Tile tile(args, tile_number(args, round, Tile::count(args)));
      const Pixel pixel = pixel_of(args, tile.first);
      const int x = pixel.position[2] * window_stride(2) - pad_before(args, 2);
      const int y = pixel.position[1] * window_stride(1) - pad_before(args, 1);
#pragma unroll 1
      for (unsigned step = 0; step < kSteps; ++step, ++count) {
        if (count >= kEarlySteps) begin_stage(args, tile, step, count);
#pragma unroll
        for (int i = 0; i < kChunks; ++i) {
          const unsigned chunk = step * kChunks + i;
          const unsigned tap = chunk / kChunksPerTap;
          const int channel = chunk % kChunksPerTap * kChunk;
          if (kWindowed) {
            copy_pixels(a(count, i), args.maps[0], ring_.filled(count), channel, x, y, pixel.image,
                        tap_along(2, tap) * window_dilation(2), tap_along(1, tap) * window_dilation(1));
          } else {
            copy_tile(a(count, i), args.maps[0], ring_.filled(count), channel, tile.first);
          }
        }
      }
    }
  }

  KILN_DEVICE void multiply(Sums& sums, unsigned round, int first_slab) const {
    unsigned count = round * kSteps;
#pragma unroll 1
    for (int step = 0; step < kSteps; ++step, ++count) {
      ring_.await(count);
      const auto left = matrix_descriptor<kChunkBytes>(a(count, 0) + first_slab * 64 * kChunkBytes);
      const auto right = matrix_descriptor<kChunkBytes>(b(count, 0));
      begin_products();
#pragma unroll
      for (int i = 0; i < kChunks; ++i) {
#pragma unroll
        for (int byte = 0; byte < kChunkBytes; byte += 32) {
#pragma unroll
          for (int slab = 0; slab < kSlabs; ++slab) {
            start_product(sums[slab], left + (i * kChunkBytesA + slab * 64 * kChunkBytes + byte) / 16,
                          right + (i * kChunkBytesB + byte) / 16, step | i | byte);
          }
        }
      }
      end_product_group();
      wait_for_products<1>();
      if (step > 0) ring_.release(count - 1);
    }
  }

  KILN_DEVICE void release_last(unsigned round) const { ring_.release((round + 1) * kSteps - 1); }

 private:
  KILN_DEVICE unsigned a(unsigned count, int chunk) const { return ring_.stage(count) + chunk * kChunkBytesA; }
  KILN_DEVICE unsigned b(unsigned count, int chunk) const { return a(count, kChunks) + chunk * kChunkBytesB; }

  /// Claims a stage, and asks for its weights.
  KILN_DEVICE void begin_stage(const Args& args, Tile tile, unsigned step, unsigned count) const {
    ring_.claim(count);
#pragma unroll
    for (int i = 0; i < kChunks; ++i)
      copy_tile(b(count, i), args.maps[1], ring_.filled(count), (step * kChunks + i) * kChunk, tile.column);
  }

  Stages ring_;
};

KILN_KERNEL(kThreads, kBlocksPerSm) { run_warpgroups<RowFeed>(args); }
