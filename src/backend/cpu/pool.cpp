#include "backend/cpu/kernel.h"
#include "backend/cpu/window_walk.h"

namespace kiln::cpu {
namespace {

void pool(const Pool& op, const Operands& operands, const Simd& simd) {
  const FloatView x(host::moved_last(operands.inputs[0], {1}), FloatView::ContiguousRows);
  const host::Sliding sliding(op.window, operands);
  const WindowWalk walk(sliding, x);
  const int64_t channels = x.shape.back();
  const std::vector<float> ones(walk.taps().size(), 1);

  const Destination destination(host::moved_last(operands.output, {1}), simd);
  destination.fill(sliding.taps(), [&](int64_t first, int64_t count, float* results) {
    const std::vector<WindowWalk::Point> corners = walk.corners(first, count);
    std::vector<const float*> pixels(walk.taps().size());
    for (int64_t i = 0; i < count; ++i) {
      RowSet inside{pixels.data(), 0, channels};
      for (const WindowWalk::Point& tap : walk.taps()) {
        if (const float* pixel = walk.at(corners[i], tap)) pixels[inside.count++] = pixel;
      }
      const std::span result(results + i * channels, channels);
      if (op.kind == Pool::Max) {
        simd.greatest(inside, result.data());
        continue;
      }
      simd.blend(inside, ones.data(), result.data());
      const bool counts_padding = op.kind == Pool::PaddedAverage && inside.count < sliding.taps();
      const int64_t divisor =
          std::max<int64_t>(counts_padding ? sliding.padded_taps(first + i) : inside.count, 1);
      for (float& sum : result) sum /= static_cast<float>(divisor);
    }
  });
}

}  // namespace

std::optional<Kernel> pool_kernel(const KernelRequest& request) {
  return float_kernel<Pool>(request, "pool", pool);
}

}  // namespace kiln::cpu
