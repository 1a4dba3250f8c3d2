// Softmax, or its logarithm, over each row.
#include "rows.cuh"

KILN_KERNEL(kThreads) {
  using T = Wide<X::Type>;
  Row row(args);
  row.keep();
  T top = -infinity();
  row.for_each([&](const int*, const auto& values) {
    for (const T value : values) top = scalar::max(top, value);
  });
  top = Row::combine(top, [](T a, T b) { return scalar::max(a, b); });
  const T total = row.sum([&](T x) { return scalar::exp(x - top); });
  const T factor = kLog ? scalar::log(total) : 1 / total;
  if (!row.active()) return;
  row.for_each([&](const int* at, auto& values) {
    for (T& value : values) value = kLog ? value - top - factor : scalar::exp(value - top) * factor;
    store<Out>(args, at, values);
  });
}
