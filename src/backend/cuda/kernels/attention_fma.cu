// Attention in plain FP32, for any strides and storage types. Each warp has kPerWarp queries. Its lanes
// take one key each for the scores, and then one feature each for the weighted sum.
#include "attention.cuh"

constexpr int kThreads = 128;
constexpr int kPerWarp = kQueries / 4;
constexpr int kPaddedHead = ceil_div(kHead, 8) * 8;
constexpr int kFeatureRounds = ceil_div(kValueHead, 32);
constexpr int kPitch = larger(kPaddedHead, kFeatureRounds * 32) + 4;

template <class Tensor, int Rows, int Features, int Padded>
KILN_DEVICE void load_rows(const Args& args, float* tile, int batch, int first, int count) {
#pragma unroll 8
  for (unsigned item = threadIdx.x; item < Rows * Padded; item += kThreads) {
    const int at[3] = {batch, int(first + item / Padded), int(item % Padded)};
    tile[item / Padded * kPitch + at[2]] =
        at[1] < count && at[2] < Features ? load_one<Tensor>(args, at) : 0.0F;
  }
}

template <class Merge>
KILN_DEVICE float across_warp(float value, Merge merge) {
#pragma unroll
  for (int distance = 1; distance < 32; distance *= 2)
    value = merge(value, __shfl_xor_sync(~0U, value, distance));
  return value;
}

KILN_DEVICE void add_products(float (&scores)[kPerWarp], const float* queries, const float* key) {
#pragma unroll 4
  for (int feature = 0; feature < kPaddedHead; feature += 4) {
    const float4 k = *reinterpret_cast<const float4*>(key + feature);
#pragma unroll
    for (int i = 0; i < kPerWarp; ++i) {
      const float4 q = *reinterpret_cast<const float4*>(queries + i * kPitch + feature);
      scores[i] = fmaf(q.w, k.w, fmaf(q.z, k.z, fmaf(q.y, k.y, fmaf(q.x, k.x, scores[i]))));
    }
  }
}

KILN_KERNEL(kThreads) {
  extern __shared__ __align__(16) float queries[];
  float* const tile = queries + kQueries * kPitch;  // 32 keys, then their values.
  const unsigned tiles = ceil_div(QUERIES, kQueries);
  const int batch = blockIdx.x / tiles;
  const int first_query = blockIdx.x % tiles * kQueries;
  const int warp_row = threadIdx.x / 32 * kPerWarp;
  const int lane = threadIdx.x % 32;
  wait_for_previous_kernel();

  load_rows<Q, kQueries, kHead, kPaddedHead>(args, queries, batch, first_query, QUERIES);
  float top[kPerWarp];
  for (float& value : top) value = -infinity();
  float total[kPerWarp] = {};
  float sums[kPerWarp][kFeatureRounds] = {};
  for (int first_key = 0; first_key < KEYS; first_key += 32) {
    load_rows<K, 32, kHead, kPaddedHead>(args, tile, batch, first_key, KEYS);
    __syncthreads();
    float weights[kPerWarp] = {};
    add_products(weights, queries + warp_row * kPitch, tile + lane * kPitch);
    __syncthreads();
    load_rows<V, 32, kValueHead, kFeatureRounds * 32>(args, tile, batch, first_key, KEYS);
#pragma unroll
    for (int i = 0; i < kPerWarp; ++i) {
      const float score =
          weights[i] * SCALE + mask_at(args, batch, first_query + warp_row + i, first_key + lane);
      const float best = fmaxf(top[i], across_warp(score, [](float a, float b) { return fmaxf(a, b); }));
      const float rescale = expf(top[i] - shift_for(best));
      top[i] = best;
      weights[i] = expf(score - shift_for(best));
      total[i] = total[i] * rescale + weights[i];
      for (float& sum : sums[i]) sum *= rescale;
    }
    __syncthreads();
#pragma unroll 4
    for (int key = 0; key < 32; ++key) {
#pragma unroll
      for (int i = 0; i < kPerWarp; ++i) {
        const float weight = __shfl_sync(~0U, weights[i], key);
#pragma unroll
        for (int j = 0; j < kFeatureRounds; ++j) sums[i][j] += weight * tile[key * kPitch + j * 32 + lane];
      }
    }
    __syncthreads();
  }
#pragma unroll
  for (int i = 0; i < kPerWarp; ++i) {
    const float factor = normaliser(args, across_warp(total[i], [](float a, float b) { return a + b; }));
#pragma unroll
    for (int j = 0; j < kFeatureRounds; ++j) {
      const int at[3] = {batch, first_query + warp_row + i, j * 32 + lane};
      const float result[1] = {sums[i][j] * factor * GAIN};
      if (at[1] < QUERIES && at[2] < kValueHead) store<Out>(args, at, result);
    }
  }
}
