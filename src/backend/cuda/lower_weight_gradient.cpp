#include <algorithm>
#include <bit>

#include "backend/cuda/lower.h"
#include "ops/window_gradients.h"
#include "passes/strides.h"

namespace kiln::cuda {
namespace {

class WeightGradientLowering {
 public:
  explicit WeightGradientLowering(const Task& task) : task_(task), op_(*task.step.as<WeightGradient>()) {
    const auto grouped = [&](const View& view) {
      return split_axis(view, 1, op_.groups, floor_div(view.shape[1], op_.groups));
    };
    const int rank = task.step.inputs[0].rank();
    std::vector<std::vector<int>> x_axes{{1}, {0}, {}, {}, {}, {2}};
    for (int axis = 3; axis <= rank; ++axis) x_axes[axis + 4 - rank] = {axis};
    x_ = task.access(grouped(task.step.inputs[0]), x_axes);
    std::vector<int> pixels = axes_from(3, rank + 1), columns = axes_from(4, rank + 2);
    pixels.insert(pixels.begin(), 0);
    columns.push_back(3);
    upstream_ = task.access(grouped(task.step.inputs[1]), {{1}, pixels, {2}});
    out_ = task.access(grouped(task.step.output), {{0}, {1}, {2}, columns});
    for (const Coordinate& coordinate : out_.coordinates) extents_.push_back(extent_of(coordinate));
  }

  std::vector<Kernel> candidates() const {
    if (upstream_.address.dtype == DType::F64 || (op_.groups > 1 && task_.step.output.shape[2] == 1))
      return {finish_pointwise(task_, begin("weight_gradient_plain"), extents_, {0, 3, 2, 1}, -1, 1)};
    const auto covering = [&](const Dim& size, uint64_t least) {
      return static_cast<int>(
          std::clamp<uint64_t>(std::bit_ceil(static_cast<uint64_t>(task_.typical(size))), least, 128));
    };
    const int m = covering(extents_[2], 16), n = covering(extents_[3], 32);
    std::vector<Kernel> kernels{tiled(m, n)};
    if (task_.wanted > 1 && n == 128) kernels.push_back(tiled(m, 64));
    if (task_.wanted > 1 && m == 128) kernels.push_back(tiled(64, n));
    return kernels;
  }

 private:
  Prelude begin(std::string function) const {
    const Dim pixels = extent_of(upstream_.coordinates[1]);
    Prelude prelude = task_.prelude(std::move(function));
    prelude.window(three_axes(task_, op_.window), spatial_sizes(task_.step.inputs[0]),
                   spatial_sizes(task_.step.inputs[1]), false);
    prelude.tensor("X", x_);
    prelude.tensor("Upstream", upstream_);
    prelude.tensor("Out", out_, 3);
    prelude.divisors("channel_count", {task_.step.output.shape[2]});
    prelude.size("PIXELS", pixels);
    prelude.size("PART_PIXELS", WeightGradient::part_pixels(pixels, extents_[0]));
    return prelude;
  }

  Kernel tiled(int m, int n) const {
    const bool halves = upstream_.address.dtype == DType::F16;
    const bool exact = !halves && (task_.precision != Precision::Tf32 || !task_.target.has_tf32());
    const DType element = halves ? DType::F16 : DType::F32;
    const int piece = halves ? 8 : 4, depth = 4 * piece, warps_m = m >= 64 ? 2 : 1;
    const auto whole = [&](const Access& tensor, int channels) {
      return tensor.address.dtype == element && tensor.pack(channels, piece) == piece;
    };
    const int stages = task_.target.has_async_copy() && whole(x_, 5) && whole(upstream_, 2) ? 4 : 2;

    Prelude prelude = begin("weight_gradient_mma");
    prelude.alias("Element", element);
    prelude.size("FILTERS", extents_[2]);
    prelude.size("COLUMNS", extents_[3]);
    prelude.constant("kGroups", op_.groups);
    prelude.constant("kExact", exact ? 1 : 0);
    prelude.constant("kTileM", m);
    prelude.constant("kTileN", n);
    prelude.constant("kTileK", depth);
    prelude.constant("kWarpsM", warps_m);
    prelude.constant("kStages", stages);
    prelude.constant("kWholePiecesOfX", whole(x_, 5) ? 1 : 0);
    prelude.constant("kWholePiecesOfUpstream", whole(upstream_, 2) ? 1 : 0);
    prelude.constant("kVector", out_.pack(3, 2));
    return std::move(prelude).finish(
        fmt::format("{} {}x{}x{}",
                    halves  ? "fp16"
                    : exact ? "fp32"
                            : "tf32",
                    m, n, depth),
        extents_[0] * op_.groups * ceil_div(extents_[2], m) * ceil_div(extents_[3], n), warps_m * n,
        stages * 64 * (m + n + 16));
  }

  const Task& task_;
  const WeightGradient& op_;
  Access x_;
  Access upstream_;
  Access out_;
  Shape extents_;  ///< Parts, groups, filters and columns.
};

}  // namespace

std::vector<Kernel> lower_weight_gradient(const Task& task) {
  return WeightGradientLowering(task).candidates();
}

}  // namespace kiln::cuda
