// Finds the place of each row's first largest or smallest element. NaN beats every number.
#include "rows.cuh"

struct Candidate {
  Wide<X::Type> value;
  int place;
};

constexpr int kNowhere = 0x7fffffff;

KILN_DEVICE bool beats(Wide<X::Type> a, Wide<X::Type> b) {
  return (kLargest ? a > b : a < b) || (a != a && b == b);
}

KILN_DEVICE Candidate better(Candidate a, Candidate b) {
  if (a.place == kNowhere || b.place == kNowhere) return a.place == kNowhere ? b : a;
  if (beats(a.value, b.value)) return a;
  return beats(b.value, a.value) || b.place < a.place ? b : a;
}

KILN_KERNEL(kThreads) {
  Row row(args);
  row.keep();
  Candidate best{0, kNowhere};
  row.for_each([&](const int* at, const auto& values) {
#pragma unroll
    for (int i = 0; i < kVector; ++i) best = better(best, {values[i], at[1] + i});
  });
  best = Row::combine(best, [](Candidate a, Candidate b) { return better(a, b); });
  const Int place[1] = {best.place == kNowhere ? 0 : best.place};
  const int at[2] = {row.index(), 0};
  if (row.active() && Row::lane() == 0) store<Out>(args, at, place);
}
