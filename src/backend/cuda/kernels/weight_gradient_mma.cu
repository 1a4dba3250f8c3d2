// The depth of this product is the pixels, which is the slow axis of both operands. So a stage holds kTileK
// pixels, each a row of filters and a row of columns, and they are transposed on their way to the tensor cores.
#include "warp_matrix.cuh"
#include "weight_gradient.cuh"

constexpr int kThreads = kWarpsM * kTileN;  // Each warp has 32 columns.
constexpr int kRowGroups = kTileM / kWarpsM / 16;
constexpr int kPiece = 16 / sizeof(Element);
// The padding spreads the rows that a warp reads together over all the banks.
constexpr int kPitchM = kTileM + 8;
constexpr int kPitchN = kTileN + 8;
constexpr int kStageElements = kTileK * (kPitchM + kPitchN);

using Sums = float[kRowGroups][4][4];

struct Filters {
  using Tensor = Upstream;
  static constexpr int kWidth = kTileM;
  static constexpr bool kWhole = kWholePiecesOfUpstream;

  static KILN_DEVICE bool locate(const Args& args, int group, int pixel, int filter, int (&at)[6]) {
    at[0] = group;
    at[1] = pixel;
    at[2] = filter;
    return filter < FILTERS;
  }
};

struct Columns {
  using Tensor = X;
  static constexpr int kWidth = kTileN;
  static constexpr bool kWhole = kWholePiecesOfX;

  static KILN_DEVICE bool locate(const Args& args, int group, int pixel, int column, int (&at)[6]) {
    return locate_in_x(args, group, pixel, column, at) & (column < COLUMNS);
  }
};

template <class Operand>
KILN_DEVICE void load_rows(const Args& args, Element* tile, int group, int first_pixel, int end_pixel,
                           int first) {
  using Tensor = typename Operand::Tensor;
  constexpr int kPiecesPerRow = Operand::kWidth / kPiece;
  constexpr int kPieces = kTileK * kPiecesPerRow;
#pragma unroll
  for (int round = 0; round < ceil_div(kPieces, kThreads); ++round) {
    const unsigned number = round * kThreads + threadIdx.x;
    if (kPieces % kThreads != 0 && number >= kPieces) break;
    // A gather most often reads an image that is not channels-last, so its threads go along the pixels.
    const int row = Operand::kWhole ? number / kPiecesPerRow : number % kTileK;
    const int place = (Operand::kWhole ? number % kPiecesPerRow : number / kTileK) * kPiece;
    const int pixel = first_pixel + row;
    Element* const to = tile + row * (Operand::kWidth + 8) + place;
    int at[6];
    if constexpr (Operand::kWhole) {
      const bool valid = Operand::locate(args, group, pixel, first + place, at) & (pixel < end_pixel);
      const auto* base = static_cast<const Element*>(args.pointers[Tensor::kPointer]);
      copy_16_bytes(to, base + (valid ? Tensor::offset(args, at) : 0), valid);
    } else {
      float values[kPiece];
#pragma unroll
      for (int i = 0; i < kPiece; ++i) {
        const bool valid = Operand::locate(args, group, pixel, first + place + i, at) & (pixel < end_pixel);
        values[i] = valid ? load_one<Tensor>(args, at) : 0.0F;
      }
      Pack<Element, kPiece> piece;
      piece.set<false>(values);
      *reinterpret_cast<uint4*>(to) = piece.words[0];
    }
  }
}

/// `left` and `right` are this warp's corners of a stage.
KILN_DEVICE void multiply_stage(Sums& sums, const Half* left, const Half* right) {
  const int lane = threadIdx.x % 32;
#pragma unroll
  for (int k = 0; k < kTileK; k += 16) {
    unsigned b[2][4];
#pragma unroll
    for (int j = 0; j < 2; ++j)
      load_matrices_transposed(b[j], right + (k + lane % 16) * kPitchN + j * 16 + lane / 16 * 8);
#pragma unroll
    for (int i = 0; i < kRowGroups; ++i) {
      unsigned a[4];
      load_matrices_transposed(a, left + (k + lane % 8 + lane / 16 * 8) * kPitchM + i * 16 + lane / 8 % 2 * 8);
#pragma unroll
      for (int j = 0; j < 4; ++j) multiply<Half>(sums[i][j], a, b[j / 2][j % 2 * 2], b[j / 2][j % 2 * 2 + 1]);
    }
  }
}

template <class Float>
KILN_DEVICE void multiply_stage(Sums& sums, const Float* left, const Float* right) {
  const int g = threadIdx.x % 32 / 4, t = threadIdx.x % 4;
  if constexpr (kExact) {
#pragma unroll 4
    for (int k = 0; k < kTileK; ++k) {
#pragma unroll
      for (int i = 0; i < kRowGroups * 16; ++i) {
        const int group = i / 16, j = i / 4 % 4, e = i % 4;
        sums[group][j][e] +=
            left[k * kPitchM + group * 16 + e / 2 * 8 + g] * right[k * kPitchN + j * 8 + 2 * t + e % 2];
      }
    }
  } else {
#pragma unroll
    for (int k = 0; k < kTileK; k += 8) {
      unsigned b[2][4];
#pragma unroll
      for (int j = 0; j < 8; ++j)
        b[j / 4][j % 4] = __float_as_uint(right[(k + j % 2 * 4 + t) * kPitchN + j / 2 * 8 + g]);
      round_to_tf32(b[0]);
      round_to_tf32(b[1]);
#pragma unroll
      for (int i = 0; i < kRowGroups; ++i) {
        unsigned a[4];
#pragma unroll
        for (int e = 0; e < 4; ++e)
          a[e] = __float_as_uint(left[(k + e / 2 * 4 + t) * kPitchM + i * 16 + e % 2 * 8 + g]);
        round_to_tf32(a);
#pragma unroll
        for (int j = 0; j < 4; ++j)
          multiply<Float>(sums[i][j], a, b[j / 2][j % 2 * 2], b[j / 2][j % 2 * 2 + 1]);
      }
    }
  }
}

KILN_KERNEL(kThreads) {
  extern __shared__ uint4 shared[];
  const auto stage = [&](int slice) {
    return reinterpret_cast<Element*>(shared) + slice % kStages * kStageElements;
  };
  const unsigned tiles_m = ceil_div(FILTERS, kTileM), tiles_n = ceil_div(COLUMNS, kTileN);
  const unsigned block = block_number(args);
  const int column = block % tiles_n * kTileN, filter = block / tiles_n % tiles_m * kTileM;
  const int group = block / tiles_n / tiles_m % kGroups, part = block / tiles_n / tiles_m / kGroups;
  const int first_pixel = part * PART_PIXELS, end_pixel = smaller(first_pixel + PART_PIXELS, PIXELS);
  const int slices = ceil_div(larger(end_pixel - first_pixel, 0), kTileK);
  const int warp_m = threadIdx.x / kTileN * kRowGroups * 16, warp_n = threadIdx.x % kTileN / 32 * 32;
  const auto fetch = [&](int slice) {
    if (slice < slices) {
      load_rows<Filters>(args, stage(slice), group, first_pixel + slice * kTileK, end_pixel, filter);
      load_rows<Columns>(args, stage(slice) + kTileK * kPitchM, group, first_pixel + slice * kTileK, end_pixel,
                         column);
    }
    end_copy_group();
  };

  Sums sums = {};
  wait_for_previous_kernel();
#pragma unroll 1
  for (int slice = 0; slice < kStages - 1; ++slice) fetch(slice);
#pragma unroll 1
  for (int slice = 0; slice < slices; ++slice) {
    wait_for_copies<kStages - 2>();
    fetch(slice + kStages - 1);
    const Element* const tiles = stage(slice);
    multiply_stage(sums, tiles + warp_m, tiles + kTileK * kPitchM + warp_n);
  }

#pragma unroll
  for (int i = 0; i < kRowGroups * 16; i += kVector) {
    const int row_group = i / 16, j = i / 4 % 4, e = i % 4;
    const int at[4] = {part, group, filter + warp_m + row_group * 16 + e / 2 * 8 + int(threadIdx.x % 32 / 4),
                       column + warp_n + j * 8 + int(threadIdx.x % 4 * 2) + e % 2};
    float values[kVector];
#pragma unroll
    for (int v = 0; v < kVector; ++v) values[v] = sums[row_group][j][e + v];
    if (at[2] < FILTERS && at[3] < COLUMNS) store<Out>(args, at, values);
  }
}
