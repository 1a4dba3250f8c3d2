// Reduces rows that are interleaved in memory, as in the pooling of a whole channels-last image. Each thread
// takes kVector neighbouring rows, neighbouring threads take the next ones, and kLanes threads share them.
// Each term is a formula of the inputs.
constexpr int kThreads = kLanes * kVectorsPerBlock;

KILN_KERNEL(kThreads) {
  __shared__ float partial[kThreads / 32][kVectorsPerBlock * kVector];
  const int place = threadIdx.x % kVectorsPerBlock * kVector;
  const int first_row = block_number(args) * kVectorsPerBlock * kVector;
  float totals[kVector];
  for (float& total : totals) total = IDENTITY;
  wait_for_previous_kernel();

#pragma unroll 8
  for (int column = threadIdx.x / kVectorsPerBlock; column < COLUMNS; column += kLanes) {
    const int at[2] = {smaller(first_row + place, ROWS - kVector), column};
    Epilogue::Fetched<kVector> terms;
    terms.fetch(args, at);
#pragma unroll
    for (int i = 0; i < kVector; ++i) totals[i] = COMBINE(totals[i], terms.result(i, 0.0F));
  }
#pragma unroll
  for (int i = 0; i < kVector; ++i) {
#pragma unroll
    for (int distance = kVectorsPerBlock; distance < 32; distance *= 2)
      totals[i] = COMBINE(totals[i], __shfl_xor_sync(~0U, totals[i], distance));
    if (threadIdx.x % 32 < kVectorsPerBlock) partial[threadIdx.x / 32][place + i] = totals[i];
  }
  __syncthreads();

  const int at[2] = {first_row + int(threadIdx.x), 0};
  if (threadIdx.x >= kVectorsPerBlock * kVector || at[0] >= ROWS) return;
  float total[1] = {partial[0][threadIdx.x]};
#pragma unroll
  for (int warp = 1; warp < kThreads / 32; ++warp) total[0] = COMBINE(total[0], partial[warp][threadIdx.x]);
  if (kMean) total[0] /= float(COLUMNS);
  store<Out>(args, at, total);
}
