// FP16 attention on the tensor cores. Each warp has 16 queries, and the block takes kKeys keys at a time.
#include "attention.cuh"
#include "warp_matrix.cuh"

constexpr int kThreads = kWarps * 32;
constexpr int kQueries = kWarps * 16;
constexpr int kHeadSteps = ceil_div(kHead, 16);
constexpr int kValueSteps = ceil_div(kValueHead, 16);
constexpr int kPitch = larger(kHeadSteps, kValueSteps) * 32 + 16;

template <class Tensor, int Rows, int Features>
KILN_DEVICE void load_rows(const Args& args, char* tile, int batch, int first, int count) {
  constexpr int kPieces = ceil_div(Features, 16) * 2;
#pragma unroll
  for (int start = 0; start < Rows * kPieces; start += kThreads) {
    const unsigned item = start + threadIdx.x;
    if (item >= Rows * kPieces) break;
    const int row = item / kPieces;
    const int feature = item % kPieces * 8;
    const bool valid = first + row < count && feature < Features;
    const int at[3] = {batch, valid ? first + row : 0, valid ? feature : 0};
    copy_16_bytes(tile + row * kPitch + feature * 2, address<Tensor>(args, at), valid);
  }
  end_copy_group();
}

KILN_DEVICE float quick_exp(float x) {
  float result;
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(result) : "f"(x * 1.44269504F));
  return result;
}

using Scores = float[kKeys / 8][4];

/// One thread's share of two queries, eight rows apart.
struct Running {
  float top[2] = {-infinity(), -infinity()};
  float total[2] = {};
  float sums[kValueSteps * 2][4] = {};

  /// Turns scores into weights, and rescales what has been summed to match.
  KILN_DEVICE void weigh(Scores& scores) {
#pragma unroll
    for (int r = 0; r < 2; ++r) {
      float best = top[r];
      for (const auto& block : scores) best = fmaxf(best, fmaxf(block[2 * r], block[2 * r + 1]));
      best = fmaxf(best, __shfl_xor_sync(~0U, best, 1));
      best = fmaxf(best, __shfl_xor_sync(~0U, best, 2));
      const float shift = shift_for(best);
      const float rescale = quick_exp(top[r] - shift);
      top[r] = best;
      total[r] *= rescale;
#pragma unroll
      for (int i = 2 * r; i < 2 * r + 2; ++i) {
        for (auto& block : sums) block[i] *= rescale;
        for (auto& block : scores) total[r] += block[i] = quick_exp(block[i] - shift);
      }
    }
  }

  KILN_DEVICE void add_values(const Scores& weights, const char* values) {
    const int lane = threadIdx.x % 32;
#pragma unroll
    for (int i = 0; i < kKeys / 16; ++i) {
      const float (&low)[4] = weights[2 * i];
      const float (&high)[4] = weights[2 * i + 1];
      const unsigned left[4] = {two_halves(low[0], low[1]), two_halves(low[2], low[3]),
                                two_halves(high[0], high[1]), two_halves(high[2], high[3])};
#pragma unroll
      for (int j = 0; j < kValueSteps; ++j) {
        unsigned right[4];
        load_matrices_transposed(right, values + (i * 16 + lane % 16) * kPitch + j * 32 + lane / 16 * 16);
        multiply<Half>(sums[2 * j], left, right[0], right[1]);
        multiply<Half>(sums[2 * j + 1], left, right[2], right[3]);
      }
    }
  }

  /// The results pass through the warp's own rows of shared memory, to leave in whole vectors.
  KILN_DEVICE void write(const Args& args, char* rows, int batch, int first_query) {
    const int lane = threadIdx.x % 32;
    __syncwarp();
#pragma unroll
    for (int r = 0; r < 2; ++r) {
      total[r] += __shfl_xor_sync(~0U, total[r], 1);
      const float factor = normaliser(args, total[r] + __shfl_xor_sync(~0U, total[r], 2));
#pragma unroll
      for (int j = 0; j < kValueSteps * 2; ++j) {
        *reinterpret_cast<unsigned*>(rows + (lane / 4 + r * 8) * kPitch + j * 16 + lane % 4 * 4) =
            two_halves(sums[j][2 * r] * factor, sums[j][2 * r + 1] * factor);
      }
    }
    __syncwarp();
    constexpr int kPieces = kValueHead / 8;
#pragma unroll
    for (int start = 0; start < 16 * kPieces; start += 32) {
      const int row = (start + lane) / kPieces;
      const int at[3] = {batch, first_query + row, (start + lane) % kPieces * 8};
      if (row >= 16 || at[1] >= QUERIES) break;
      const auto piece = *reinterpret_cast<const Pack<Half, 8>*>(rows + row * kPitch + at[2] * 2);
      float results[8];
#pragma unroll
      for (int i = 0; i < 8; ++i) results[i] = piece.get(i) * GAIN;
      store<Out>(args, at, results);
    }
  }
};

KILN_DEVICE void add_products(Scores& scores, const char* queries, const char* keys) {
#pragma unroll
  for (int i = 0; i < kHeadSteps; ++i) {
    unsigned left[4];
    load_left(left, queries + i * 32, kPitch);
#pragma unroll
    for (int j = 0; j < kKeys / 16; ++j) {
      unsigned right[4];
      load_right(right, keys + j * 16 * kPitch + i * 32, kPitch);
      multiply<Half>(scores[2 * j], left, right[0], right[1]);
      multiply<Half>(scores[2 * j + 1], left, right[2], right[3]);
    }
  }
}

KILN_KERNEL(kThreads) {
  extern __shared__ __align__(16) char shared[];
  char* const keys = shared + kQueries * kPitch;
  char* const values = keys + kKeys * kPitch;
  const unsigned tiles = ceil_div(QUERIES, kQueries);
  const int batch = block_number(args) / tiles;
  const int first_query = block_number(args) % tiles * kQueries;
  const int warp_row = threadIdx.x / 32 * 16;
  const int lane = threadIdx.x % 32;
  wait_for_previous_kernel();

  load_rows<Q, kQueries, kHead>(args, shared, batch, first_query, QUERIES);
  Running running;
#pragma unroll 1
  for (int first_key = 0; first_key < KEYS; first_key += kKeys) {
    if (first_key > 0) __syncthreads();
    load_rows<K, kKeys, kHead>(args, keys, batch, first_key, KEYS);
    load_rows<V, kKeys, kValueHead>(args, values, batch, first_key, KEYS);
    Scores mask;
#pragma unroll
    for (int i = 0; i < kKeys / 2; ++i) {
      mask[i / 4][i % 4] = mask_at(args, batch, first_query + warp_row + lane / 4 + i % 4 / 2 * 8,
                                   first_key + i / 4 * 8 + lane % 4 * 2 + i % 2);
    }
    wait_for_copies<1>();
    Scores scores = {};
    add_products(scores, shared + warp_row * kPitch, keys);
#pragma unroll
    for (int i = 0; i < kKeys / 2; ++i)
      scores[i / 4][i % 4] = scores[i / 4][i % 4] * SCALE + mask[i / 4][i % 4];
    running.weigh(scores);
    wait_for_copies<0>();
    running.add_values(scores, values);
  }
  if (KEYS == 0) wait_for_copies<0>();
  running.write(args, shared + warp_row * kPitch, batch, first_query + warp_row);
}
