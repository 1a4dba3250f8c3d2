// Convolution and matmul as one product: Out[batch, m, n] = sum over k of A[batch, m, k] * B[batch, n, k].
// A row m is an output pixel and a depth k is a window tap and a channel, so A's coordinates are batch,
// image, depth, height, width and channel. A matmul has no window, and each of its rows is an image.
#pragma once

#include "window.cuh"

// The prelude names the types that the tensor cores are fed, LeftElement and Element, and that of their Sum.

/// Asks for constant weights to be brought into the L2 cache, while the previous kernel still runs.
KILN_DEVICE void prefetch_weights(const Args& args, int threads) {
  const char* weights = static_cast<const char*>(args.pointers[kWeightsPointer]);
  for (unsigned line = blockIdx.x * threads + threadIdx.x; line < kPrefetchLines; line += gridDim.x * threads) {
    asm volatile("prefetch.L2 [%0];" ::"l"(weights + line * 128));
  }
}
