// As scatter.cu, but each thread takes all UPDATE_COUNT updates along kAxis, in order. Threads differ in some
// other coordinate, so no two of them write one element.
#include "index.cuh"
#include "pointwise.cuh"

KILN_KERNEL(kThreads) {
  int at[kRank];
  if (!begin_pointwise(args, at)) return;

  int to[kRank];
  for (int axis = 0; axis < kRank; ++axis) to[axis] = at[axis];
  for (at[kAxis] = 0; at[kAxis] < UPDATE_COUNT; ++at[kAxis]) {
    if (!load_place(args, at, to[kAxis])) return;
#ifdef COMBINE
    Out::Type& element = *address<Out>(args, to);
    const Wide<Out::Type> update = load_one<Updates>(args, at);
    element = narrow<Out::Type>(COMBINE(widen(element), update));
#else
    move<Updates, Out>(args, at, to);
#endif
  }
}
