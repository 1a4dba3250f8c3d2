// Writes 0, 1, 2, ... or a list of sizes.
#include "pointwise.cuh"

KILN_KERNEL(kThreads) {
  int at[kRank];
  if (!begin_pointwise(args, at)) return;
  const Int value[1] = {kCounting ? at[0] : listed(args, at[0])};
  store<Out>(args, at, value);
}
