#include "backend/cpu/kernel.h"
#include "backend/cpu/window_walk.h"

namespace kiln::cpu {
namespace {

void pool(const Pool& op, const Operands& operands, const Simd& simd) {
  const FloatView x(host::moved_last(operands.inputs[0], {1}), FloatView::ContiguousRows);
  const host::Sliding sliding(op.window, operands);
  const WindowWalk walk(sliding, x);
  const int64_t channels = x.shape.back();
  const std::vector<float> ones(channels, 1);
  const std::vector<const float*> weights(walk.taps().size(), ones.data());

  const Destination destination(host::moved_last(operands.output, {1}), simd);
  destination.fill(sliding.taps(), [&](int64_t first, int64_t count, float* results) {
    std::vector<const float*> pixels(walk.taps().size());
    walk.for_each_run(first, count, [&](const WindowWalk::Point& corner, const Slide& slide) {
      RowSet inside{pixels.data(), 0, channels};
      for (const WindowWalk::Point& tap : walk.taps()) {
        if (const float* pixel = walk.at(corner, tap)) pixels[inside.count++] = pixel;
      }
      if (op.kind == Pool::Max) {
        simd.greatest(inside, slide, results);
      } else {
        simd.weigh(inside, weights.data(), slide, {results, channels});
        const bool counts_padding = op.kind == Pool::PaddedAverage && inside.count < sliding.taps();
        const int64_t divisor =
            std::max<int64_t>(counts_padding ? sliding.padded_taps(first) : inside.count, 1);
        for (float& sum : std::span(results, slide.count * channels)) sum /= static_cast<float>(divisor);
      }
      first += slide.count;
      results += slide.count * channels;
    });
  });
}

}  // namespace

std::optional<Kernel> pool_kernel(const KernelRequest& request) {
  return float_kernel<Pool>(request, "pool", pool);
}

}  // namespace kiln::cpu
