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

WindowInput window_input(const TensorView& x, const host::Sliding& sliding, int64_t groups, Words words,
                         const Simd& simd) {
  constexpr int64_t kFewestChannelsAlone = 8;
  constexpr double kMostGrowth = 4;
  const int spatial = x.rank() - 2;
  host::Sliding inside = sliding;
  Extents shape = x.shape;
  double growth = 1;
  for (int i = 0; i < spatial; ++i) {
    host::SlidingAxis& axis = inside.axes[3 - spatial + i];
    const Range reach = reach_of(axis);
    growth *= static_cast<double>(reach.count) / static_cast<double>(std::max<int64_t>(axis.in, 1));
    shape[i + 1] = axis.in = reach.count;
    axis.pad_before += reach.first;
  }
  const host::SlidingAxis& width = sliding.axes[2];
  if (words != Words::Floats || x.shape.back() >= kFewestChannelsAlone || groups > 1 || width.size <= 1 ||
      width.dilation != 1 || growth > kMostGrowth)
    return {left_words(x, words, simd), sliding};

  const Tensor padded(DType::F32, shape);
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
  inside.axes[2].size = 1;
  return {FloatView(padded.view(), padded), inside};
}

}  // namespace kiln::cpu
