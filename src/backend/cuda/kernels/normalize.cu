// Gives each row zero mean and unit variance, then applies the epilogue.
#include "rows.cuh"

KILN_KERNEL(kThreads) {
  using T = Wide<X::Type>;
  Row row(args);
  row.keep();
  const T mean = kCentre ? row.sum([](T x) { return x; }) / T(COLUMNS) : T(0);
  const T variance = row.sum([&](T x) { return (x - mean) * (x - mean); }) / T(COLUMNS);
  const T factor = 1 / scalar::sqrt(variance + EPSILON);
  if (!row.active()) return;
  row.for_each([&](const int* at, auto& values) {
    for (T& value : values) value = (value - mean) * factor;
    Epilogue::apply(args, at, values);
  });
}
