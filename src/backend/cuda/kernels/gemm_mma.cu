// The product for every GPU. A block makes one kTileM x kTileN tile through a ring of kStages slices of
// depth. Its warps split the tile, and with kWarpsK above one also the depth, which keeps small layers
// wide. The arithmetic is INT8, FP16 or TF32 on the tensor cores, or with kExact plain FP32.
#include "gemm_loaders.cuh"

constexpr int kThreads = kWarpsM * kWarpsN * kWarpsK * 32;
constexpr int kBlocksM = kTileM / kWarpsM / 16;
constexpr int kBlocksN = kTileN / kWarpsN / 16;
constexpr int kStageBytes = (kTileM + kTileN) * kPitch;
constexpr int kSumPitch = kTileN + 8;

using Sums = Sum[kBlocksM][kBlocksN * 2][4];

/// One warp's product over 32 bytes of depth.
template <class T>
KILN_DEVICE void tensor_core_step(Sums& sums, const char* a, const char* b) {
  unsigned left[kBlocksM][4];
  unsigned right[kBlocksN][4];
#pragma unroll
  for (int i = 0; i < kBlocksM; ++i) load_left(left[i], a + i * 16 * kPitch, kPitch);
#pragma unroll
  for (int j = 0; j < kBlocksN; ++j) load_right(right[j], b + j * 16 * kPitch, kPitch);
  if constexpr (kSame<T, float>) {
    for (auto& fragment : left) round_to_tf32(fragment);
    for (auto& fragment : right) round_to_tf32(fragment);
  }
#pragma unroll
  for (int i = 0; i < kBlocksM; ++i) {
#pragma unroll
    for (int j = 0; j < kBlocksN; ++j) {
      multiply<T>(sums[i][2 * j], left[i], right[j][0], right[j][1]);
      multiply<T>(sums[i][2 * j + 1], left[i], right[j][2], right[j][3]);
    }
  }
}

/// The same with fused multiply-adds, each lane holding the same sums.
template <class T>
KILN_DEVICE void exact_step(T (&sums)[kBlocksM][kBlocksN * 2][4], const char* a, const char* b) {
  const int lane = threadIdx.x % 32;
#pragma unroll
  for (int piece = 0; piece < 2; ++piece) {
    float4 left[kBlocksM * 2];
#pragma unroll
    for (int i = 0; i < kBlocksM * 2; ++i) {
      left[i] = *reinterpret_cast<const float4*>(a + (i * 8 + lane / 4) * kPitch + piece * 16);
    }
#pragma unroll
    for (int j = 0; j < kBlocksN * 4; ++j) {
      const float4 y =
          *reinterpret_cast<const float4*>(b + (j / 2 * 8 + lane % 4 * 2 + j % 2) * kPitch + piece * 16);
#pragma unroll
      for (int i = 0; i < kBlocksM * 2; ++i) {
        T& sum = sums[i / 2][j / 2][i % 2 * 2 + j % 2];
        sum = fmaf(left[i].w, y.w, fmaf(left[i].z, y.z, fmaf(left[i].y, y.y, fmaf(left[i].x, y.x, sum))));
      }
    }
  }
}

template <class T>
KILN_DEVICE void warp_step(Sums& sums, const char* a, const char* b) {
  if constexpr (kExact) {
    exact_step(sums, a, b);
  } else {
    tensor_core_step<T>(sums, a, b);
  }
}

/// The tile's results leave through shared memory, kVector columns to a thread at a time.
class TileWriter {
 public:
  static constexpr int kPerRow = kUsedColumns / kVector;
  static constexpr int kRounds = ceil_div(kTileM * kPerRow, kThreads);
  static constexpr int kBatch = smaller(kRounds, 4);
  /// Few enough operands to hold while the product runs, so that their latency is hidden.
  static constexpr bool kFetchEarly = kRounds <= 2;

  KILN_DEVICE TileWriter(int batch, int first_row, int first_column)
      : origin_{batch, first_row, first_column} {}

  KILN_DEVICE void fetch(const Args& args, int first_round) {
#pragma unroll
    for (int i = 0; i < kBatch; ++i) {
      const int2 place = place_in_tile(first_round + i);
      const int at[3] = {origin_[0], smaller(origin_[1] + place.x, ROWS - 1),
                         smaller(origin_[2] + place.y, COLUMNS - kVector)};
      fetched_[i].fetch(args, at);
    }
  }

  KILN_DEVICE void write(const Args& args, const Sum* sums) {
#pragma unroll 1
    for (int first_round = 0; first_round < kRounds; first_round += kBatch) {
      if (!kFetchEarly) fetch(args, first_round);
#pragma unroll
      for (int i = 0; i < kBatch; ++i) {
        const int2 place = place_in_tile(first_round + i);
        const int at[3] = {origin_[0], origin_[1] + place.x, origin_[2] + place.y};
        if (place.x >= kTileM || place.y >= kUsedColumns || at[1] >= ROWS || at[2] >= COLUMNS) continue;
        Sum total[kVector];
#pragma unroll
        for (int part = 0; part < kWarpsK; ++part) {
          const auto partial = *reinterpret_cast<const Pack<Sum, kVector>*>(
              sums + (part * kTileM + place.x) * kSumPitch + place.y);
#pragma unroll
          for (int j = 0; j < kVector; ++j) total[j] = part == 0 ? partial.at[j] : total[j] + partial.at[j];
        }
        fetched_[i].finish(args, at, total);
      }
    }
  }

 private:
  static KILN_DEVICE int2 place_in_tile(int round) {
    const unsigned item = round * kThreads + threadIdx.x;
    if (kRowsFirstInOut) return {int(item % kTileM), int(item / kTileM * kVector)};
    return {int(item / kPerRow), int((kThreads % kPerRow == 0 ? threadIdx.x : item) % kPerRow * kVector)};
  }

  int origin_[3];
  Epilogue::Fetched<kVector> fetched_[kBatch];
};

KILN_DEVICE void share_sums(const Sums& sums, Sum* corner) {
  const int lane = threadIdx.x % 32;
#pragma unroll
  for (int i = 0; i < kBlocksM * 2; ++i) {
#pragma unroll
    for (int j = 0; j < kBlocksN * 2; ++j) {
      const Sum* pair = sums[i / 2][j] + i % 2 * 2;
      *reinterpret_cast<Pack<Sum, 2>*>(corner + (i * 8 + lane / 4) * kSumPitch + j * 8 +
                                       lane % 4 * 2) = {{pair[0], pair[1]}};
    }
  }
}

KILN_KERNEL(kThreads) {
  extern __shared__ __align__(16) char shared[];
  const unsigned tiles_n = ceil_div(COLUMNS, kTileN);
  const unsigned tiles_m = ceil_div(ROWS, kTileM);
  const unsigned block = block_number(args);
  const int batch = BATCHES == 1 ? 0 : block / tiles_n / tiles_m;
  const int first_column = block % tiles_n * kTileN;
  const int first_row = (block / tiles_n - batch * tiles_m) * kTileM;
  const int warp = threadIdx.x / 32;
  const int warp_row = warp % kWarpsM * kBlocksM * 16;
  const int warp_column = warp / kWarpsM % kWarpsN * kBlocksN * 16;
  const int warp_k = warp / (kWarpsM * kWarpsN);
  const int slices = ceil_div(DEPTH, kTileK);

  const auto stage = [&](unsigned slice) { return shared + slice % kStages * kStageBytes; };
  const auto load_a = [&](int slice) {
    if (slice < slices) load_tile<LeftOperand, kThreads>(args, stage(slice), batch, first_row, slice * kTileK);
  };
  const auto load_b = [&](int slice) {
    char* tile = stage(slice) + kTileM * kPitch;
    if (slice < slices) load_tile<RightOperand, kThreads>(args, tile, batch, first_column, slice * kTileK);
  };

  if (!B::kConstant) wait_for_previous_kernel();
#pragma unroll
  for (int slice = 0; slice < kStages - 1; ++slice) load_b(slice);
  if (slices >= kStages) prefetch_weights(args, kThreads);
  if (B::kConstant) wait_for_previous_kernel();
#pragma unroll
  for (int slice = 0; slice < kStages - 1; ++slice) {
    load_a(slice);
    end_copy_group();
  }
  TileWriter writer(batch, first_row, first_column);
  if (TileWriter::kFetchEarly) writer.fetch(args, 0);

  Sums sums = {};
#pragma unroll(kUnrolledSlices)
  for (int slice = 0; slice < slices; ++slice) {
    wait_for_copies<kStages - 2>();
    load_b(slice + kStages - 1);
    load_a(slice + kStages - 1);
    end_copy_group();
    const char* a = stage(slice) + warp_row * kPitch + warp_k * 32;
    const char* b = stage(slice) + (kTileM + warp_column) * kPitch + warp_k * 32;
#pragma unroll
    for (int byte = 0; byte < kTileK * int(sizeof(Element)); byte += kWarpsK * 32) {
      warp_step<LeftElement>(sums, a + byte, b + byte);
    }
  }

  __syncthreads();
  auto* shared_sums = reinterpret_cast<Sum*>(shared);
  share_sums(sums, shared_sums + (warp_k * kTileM + warp_row) * kSumPitch + warp_column);
  __syncthreads();
  writer.write(args, shared_sums);
}
