// For kernels in which each thread makes kVector neighbouring elements of the result on its own.
#pragma once

/// Finds this thread's coordinates; false if it has no work.
KILN_DEVICE bool begin_pointwise(const Args& args, int (&at)[kRank]) {
  const unsigned thread = block_number(args) * kThreads + threadIdx.x;
  unsigned rest = thread;
#pragma unroll
  for (int place = kRank - 1; place >= 0; --place) {
    const int axis = axis_in_place(place);
    const unsigned outer = place == 0 ? 0 : over_threads_along(args, axis, rest);
    at[axis] = int(rest - outer * threads_along(args, axis)) * (axis == kVectorAxis ? kVector : 1);
    rest = outer;
  }
  wait_for_previous_kernel();
  return thread < unsigned(THREAD_COUNT);
}

/// Copies one vector, converting its type.
template <class From, class To>
KILN_DEVICE void move(const Args& args, const int* from, const int* to) {
  const auto x = load<From, kVector>(args, from);
  Wide<typename From::Type> values[kVector];
#pragma unroll
  for (int i = 0; i < kVector; ++i) values[i] = x.get(i);
  store<To>(args, to, values);
}
