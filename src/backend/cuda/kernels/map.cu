// An elementwise formula, or a copy between layouts.
#include "pointwise.cuh"

KILN_KERNEL(kThreads) {
  int at[kRank];
  if (!begin_pointwise(args, at)) return;
  const float unused[kVector] = {};
  Epilogue::apply(args, at, unused);
}
