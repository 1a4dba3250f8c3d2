// Reduces each row to one element with the scalar function COMBINE.
#include "rows.cuh"

KILN_KERNEL(kThreads) {
  using T = Wide<X::Type>;
  Row row(args);
  row.keep();
  T total[1] = {IDENTITY};
  row.for_each([&](const int*, const auto& values) {
    for (const T value : values) total[0] = COMBINE(total[0], value);
  });
  total[0] = Row::combine(total[0], [](T a, T b) { return COMBINE(a, b); });
  if (kMean) total[0] = scalar::div(total[0], T(COLUMNS));
  const int at[2] = {row.index(), 0};
  if (row.active() && Row::lane() == 0) store<Out>(args, at, total);
}
