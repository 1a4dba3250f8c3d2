// What both attention kernels share. Coordinates are batch (with the head), position and feature; for the
// mask they are batch, query and key. Softmax runs online: the scores of each tile of keys rescale the sums
// so far, so no score matrix is stored.
#pragma once

KILN_DEVICE float mask_at(const Args& args, int batch, int query, int key) {
  if (key >= KEYS) return -infinity();
#if HAS_MASK
  const int at[3] = {batch, smaller(query, QUERIES - 1), key};
  return load_one<Mask>(args, at);
#else
  return 0;
#endif
}

/// What to subtract from the scores. While all are minus infinity, subtracting that would give NaN.
KILN_DEVICE float shift_for(float top) { return top == -infinity() ? 0.0F : top; }

KILN_DEVICE float normaliser(const Args& args, float total) {
  return (kZeroMaskedRows || KEYS == 0) && total == 0 ? 0.0F : 1 / total;
}
