// What the host's kernels share: rearranged views, and dense copies to compute on.
#pragma once

#include <algorithm>
#include <type_traits>

#include "ops/elementwise.h"
#include "ops/scalar.h"

namespace kiln::host {

/// Axis i of the result is axis order[i] of `view`.
TensorView permuted(const TensorView& view, const std::vector<int>& order);
TensorView sliced(TensorView view, int axis, int64_t start, int64_t length, int64_t step = 1);
/// `axes` become the last ones; both groups keep their order.
TensorView moved_last(const TensorView& view, const std::vector<int>& axes);
/// The product of the sizes on axes [first, last).
int64_t count_between(const Extents& shape, int first, int last);
/// Where element `number` of the first `axes` axes lies, counting in row-major order.
int64_t offset_of(const TensorView& view, int axes, int64_t number);

/// A parallel_for grain for items that each take about `operations`.
inline int64_t grain_for(int64_t operations) { return (1 << 15) / std::max<int64_t>(operations, 1) + 1; }

/// The least or greatest value of an integer type.
int64_t integer_extreme(DType dtype, bool greatest);

/// The least or greatest value of `dtype`, whose wide type is T.
template <class T>
T extreme(DType dtype, bool greatest) {
  if constexpr (std::is_integral_v<T>) {
    return integer_extreme(dtype, greatest);
  } else {
    return greatest ? INFINITY : -INFINITY;
  }
}

template <class T>
T dot(const T* a, const T* b, int64_t count) {
  T sum = 0;
  for (int64_t i = 0; i < count; ++i) sum = scalar::add(sum, scalar::mul(a[i], b[i]));
  return sum;
}

/// A dense tensor of float, double or int64_t.
template <class T>
class Dense {
 public:
  static constexpr DType kType = std::is_integral_v<T> ? DType::I64 : sizeof(T) == 4 ? DType::F32 : DType::F64;

  explicit Dense(Extents shape) : tensor_(kType, std::move(shape)) {}
  explicit Dense(const TensorView& source) : Dense(source.shape) { copy(source, view()); }

  const Extents& shape() const { return tensor_.shape(); }
  int64_t size() const { return tensor_.size(); }
  TensorView view() const { return tensor_.view(); }
  T* data() const { return static_cast<T*>(tensor_.data()); }
  T& operator[](int64_t index) const { return data()[index]; }

 private:
  Tensor tensor_;
};

/// Reference kernels compute in double or int64_t. Calls `body` with a zero of the one that suits `dtype`.
template <class Body>
void with_wide_type(DType dtype, const Body& body) {
  is_float(dtype) ? body(0.0) : body(int64_t{0});
}

/// A Fusable's output and then its epilogue's other operands, broadcast to it, with `last_axes` moved last.
std::vector<TensorView> fused_views(const Fusable& op, const Operands& operands,
                                    const std::vector<int>& last_axes = {});

/// Stores a Fusable's own result through its epilogue. `last_axes` are those of the output that
/// `result` has at its end.
void store_fused(const Fusable& op, const Operands& operands, const TensorView& result,
                 const std::vector<int>& last_axes = {});

}  // namespace kiln::host
