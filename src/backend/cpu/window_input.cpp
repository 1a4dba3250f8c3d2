#include "backend/cpu/window_input.h"

namespace kiln::cpu {
namespace {

/// The places from the first that any window reads to the last.
Range reach_of(const host::SlidingAxis& axis) {
  const auto [first, last] =
      std::minmax({axis.source(0, 0), axis.source(0, std::max<int64_t>(axis.size - 1, 0))});
  return {first, last - first + (axis.out - 1) * axis.stride + 1};
}

void fill_with_zeros(const TensorView& view) {
  float zero = 0;
  copy(TensorView{view.dtype, {}, {}, &zero}.broadcast_to(view.shape), view);
}

}  // namespace

WindowInput padded_input(const TensorView& x, const host::Sliding& sliding, Words words) {
  constexpr double kMostGrowth = 16;
  const int spatial = x.rank() - 2;
  host::Sliding inside = sliding;
  Extents shape = x.shape;
  bool has_padding = false;
  double growth = 1;
  for (int i = 0; i < spatial; ++i) {
    host::SlidingAxis& axis = inside.axes[3 - spatial + i];
    const Range reach = reach_of(axis);
    has_padding |= reach.first < 0 || reach.end() > axis.in;
    growth *= static_cast<double>(reach.count) / static_cast<double>(std::max<int64_t>(axis.in, 1));
    shape[i + 1] = axis.in = reach.count;
    axis.pad_before += reach.first;
  }
  if (!has_padding || growth > kMostGrowth) return {FloatView::of_words(x, words), sliding, !has_padding};

  const Tensor padded(storage_of(words), shape);
  TensorView from = x, to = padded.view();
  for (int i = 0; i < spatial; ++i) {
    const host::SlidingAxis& axis = sliding.axes[3 - spatial + i];
    const Range reach = reach_of(axis);
    const int64_t before = std::clamp<int64_t>(-reach.first, 0, reach.count);
    const int64_t first = std::clamp<int64_t>(reach.first, 0, axis.in);
    const int64_t count = std::min(axis.in - first, reach.count - before);
    fill_with_zeros(host::sliced(to, i + 1, 0, before));
    fill_with_zeros(host::sliced(to, i + 1, before + count, reach.count - before - count));
    from = host::sliced(from, i + 1, first, count);
    to = host::sliced(to, i + 1, before, count);
  }
  copy(from, to);
  return {FloatView(padded), inside, true};
}

}  // namespace kiln::cpu
