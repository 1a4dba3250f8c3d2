// A convolution of stride 1 for Hopper, which reads each pixel once instead of once for each tap. A tile is a
// rectangle of one image, and a slab is a square of 8 x 8 pixels in it. One chunk of the channels of all the
// pixels that a tile reads is a patch. A tap's left operand is then just another address in the patch.
//
// A stage of the weights' ring holds one chunk of kTapsPerStage taps. With kResident that ring holds all the
// weights, and is filled only once.
#include "warpgroups.cuh"

constexpr int kTileWidth = kSlabsAcross * 8;
constexpr int kTileHeight = kTileM / kTileWidth;
constexpr int kLineBytes = kPatchWidth * kChunkBytes;
constexpr int kPatchBytes = kPatchHeight * kLineBytes;
constexpr int kParts = kTaps / kTapsPerStage;

class PatchFeed {
  using Patches = Ring<kPatchStages, ceil_div(kPatchBytes, 1024) * 1024>;
  using Weights = Ring<kStages, kTapsPerStage * kChunkBytesB>;

 public:
  struct Tile {
    static KILN_DEVICE unsigned count(const Args& args) { return TILE_COUNT; }
    KILN_DEVICE Tile(const Args& args, unsigned number) : column(number % kTilesN * kTileN) {
      const unsigned strip = over_tiles_along(args, 1, number / kTilesN);
      image = over_tiles_along(args, 0, strip);
      top = (strip - image * tiles_along(args, 0)) * kTileHeight;
      left = (number / kTilesN - strip * tiles_along(args, 1)) * kTileWidth;
    }
    KILN_DEVICE int row(const Args& args, unsigned slab, int line, int place) const {
      const int y = top + slab / kSlabsAcross * 8 + line;
      const int x = left + slab % kSlabsAcross * 8 + place;
      const int height = output_size(args, 1), width = output_size(args, 2);
      return y < height && x < width ? (image * height + y) * width + x : ROWS;
    }

    int column;
    int image;
    int top;
    int left;
  };

  static constexpr int kDataBytes = Patches::kBytes + Weights::kBytes;
  static constexpr int kBytes = kDataBytes + Patches::kBarrierBytes + Weights::kBarrierBytes;

  KILN_DEVICE explicit PatchFeed(unsigned base)
      : patches_{base, base + kDataBytes},
        weights_{base + Patches::kBytes, base + kDataBytes + Patches::kBarrierBytes} {}

  KILN_DEVICE void init() const {
    patches_.init();
    weights_.init();
  }

  KILN_DEVICE void fetch_weights(const Args& args) const {
#pragma unroll 1
    for (int chunk = 0; kResident && chunk < kChunksPerTap; ++chunk) copy_weights(args, 0, chunk, chunk);
  }

  KILN_DEVICE void produce(const Args& args) const {
    unsigned patch = 0;
    for (unsigned round = 0; has_round(round, Tile::count(args)); ++round) {
      const Tile tile(args, tile_number(args, round, Tile::count(args)));
#pragma unroll 1
      for (int chunk = 0; chunk < kChunksPerTap; ++chunk, ++patch) {
        patches_.claim(patch, kPatchBytes);
        copy_patch(patches_.stage(patch), args.maps[0], patches_.filled(patch), chunk * kChunk,
                   tile.left - pad_before(args, 2), tile.top - pad_before(args, 1), tile.image);
        if (!kResident) copy_weights(args, tile.column, chunk, patch);
      }
    }
  }

  KILN_DEVICE void multiply(Sums& sums, unsigned round, int first_slab) const {
    unsigned patch = round * kChunksPerTap;
#pragma unroll 1
    for (int chunk = 0; chunk < kChunksPerTap; ++chunk, ++patch) {
      patches_.await(patch);
#pragma unroll 1
      for (int part = 0; part < kParts; ++part) {
        const unsigned count = (kResident ? chunk : patch) * kParts + part;
        weights_.await(count);
        multiply_part(sums, patches_.stage(patch) + offset_of(part * kTapsPerStage), weights_.stage(count),
                      first_slab, chunk | part);
        wait_for_products<1>();
        if (!kResident && (chunk | part) != 0) weights_.release(count - 1);
        if (part == 0 && chunk > 0) patches_.release(patch - 1);
      }
    }
  }

  KILN_DEVICE void release_last(unsigned round) const {
    patches_.release((round + 1) * kChunksPerTap - 1);
    if (!kResident) weights_.release((round + 1) * kChunksPerTap * kParts - 1);
  }

 private:
  /// How far into a patch a tap reads.
  static KILN_DEVICE constexpr unsigned offset_of(unsigned tap) {
    return tap_along(1, tap) * window_dilation(1) * kLineBytes +
           tap_along(2, tap) * window_dilation(2) * kChunkBytes;
  }

  KILN_DEVICE void copy_weights(const Args& args, int column, int chunk, unsigned patch) const {
#pragma unroll 1
    for (int part = 0; part < kParts; ++part) {
      const unsigned count = patch * kParts + part;
      weights_.claim(count);
#pragma unroll
      for (int i = 0; i < kTapsPerStage; ++i) {
        copy_tile(weights_.stage(count) + i * kChunkBytesB, args.maps[1], weights_.filled(count),
                  ((part * kTapsPerStage + i) * kChunksPerTap + chunk) * kChunk, column);
      }
    }
  }

  /// A stage is one tap, one row of the window or all of it, so its taps lie as the window's first ones do.
  static KILN_DEVICE void multiply_part(Sums& sums, unsigned pixels, unsigned weights, unsigned first_slab,
                                        int accumulate) {
    unsigned long long left[kSlabs];
#pragma unroll
    for (int i = 0; i < kSlabs; ++i) {
      const unsigned slab = first_slab + i;
      left[i] = matrix_descriptor<kChunkBytes, kLineBytes>(
          pixels + (slab / kSlabsAcross * kLineBytes + slab % kSlabsAcross * kChunkBytes) * 8);
    }
    const auto right = matrix_descriptor<kChunkBytes>(weights);
    begin_products();
#pragma unroll
    for (int tap = 0; tap < kTapsPerStage; ++tap) {
#pragma unroll
      for (int byte = 0; byte < kChunkBytes; byte += 32) {
#pragma unroll
        for (int i = 0; i < kSlabs; ++i) {
          start_product(sums[i], left[i] + (offset_of(tap) + byte) / 16,
                        right + (tap * kChunkBytesB + byte) / 16, accumulate | tap | byte);
        }
      }
    }
    end_product_group();
  }

  Patches patches_;
  Weights weights_;
};

KILN_KERNEL(kThreads, kBlocksPerSm) { run_warpgroups<PatchFeed>(args); }
