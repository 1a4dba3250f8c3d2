// Pooling and depthwise convolution.
#include <algorithm>
#include <array>
#include <cmath>

#include "backend/cuda/tactic.h"
#include "ops/ops.h"
#include "ops/window_gradients.h"

namespace kiln::cuda {
namespace {

/// Its coordinates are image, channel, depth, height and width.
Access pixels_of(const Task& task, const View& view) {
  Access access = task.access(view);
  access.coordinates.insert(access.coordinates.begin() + 2, 5 - view.rank(), {});
  return access;
}

Prelude window_prelude(const Task& task, std::string function, const Window& window, bool transposed) {
  const View& input = task.step.inputs[0];
  Prelude prelude = task.prelude(std::move(function));
  prelude.window(three_axes(task, window), spatial_sizes(input), spatial_sizes(task.step.output), transposed);
  prelude.tensor("X", pixels_of(task, input), 1);
  return prelude;
}

Shape output_extents(const Task& task) {
  const View& output = task.step.output;
  Shape extents = spatial_sizes(output);
  extents.insert(extents.begin(), output.shape.begin(), output.shape.begin() + 2);
  return extents;
}

bool reads_channels_last(const Task& task) { return task.step.inputs[0].strides[1] == 1; }

Kernel finish_windowed(const Task& task, Prelude prelude) {
  if (!reads_channels_last(task))
    return finish_pointwise(task, std::move(prelude), output_extents(task), {0, 1, 2, 3, 4}, 1, 1);
  return finish_pointwise(task, std::move(prelude), output_extents(task), {0, 2, 3, 4, 1}, 1,
                          vector_for(task, {pixels_of(task, task.step.inputs[0])}, 1));
}

/// By channel and tap.
Access filters_of(const Task& task) {
  const View& weights = task.step.inputs[1];
  Access filters = task.access(weights, {{0}, axes_from(2, weights.rank())});
  const Value constant = task.lowering.program().constant(weights);
  if (!constant) return filters;
  const Dim channels = weights.shape[0];
  const Dim taps = extent_of(filters.coordinates[1]);
  const Value by_tap = task.lowering.packed(constant, "depthwise", [&] {
    const Value wide = is_levels(constant.dtype()) ? ops::cast(constant, DType::F16) : constant;
    return ops::transpose_matrices(ops::reshape(wide, {channels, taps}));
  });
  return {{by_tap, -1, by_tap.dtype(), 0}, {merged({{channels, 1}}), merged({{taps, channels}})}};
}

Prelude depthwise_prelude(const Task& task, std::string function) {
  const Conv& conv = *task.step.as<Conv>();
  std::vector<Access> fused;
  for (const View& view : task.fused_views(2)) fused.push_back(pixels_of(task, view));
  Prelude prelude = window_prelude(task, std::move(function), conv.window, conv.transposed);
  prelude.tensor("Weights", filters_of(task), 0);
  prelude.epilogue(conv.epilogue, task.step.inputs[1].dtype, fused, 1);
  return prelude;
}

/// What one thread makes.
struct DepthwiseTile {
  int vector;
  int height;
  int width;

  int results() const { return vector * height * width; }
};

// clang-format off
constexpr auto kDepthwiseTiles = std::to_array<DepthwiseTile>({
    {8, 1, 1}, {8, 1, 2}, {8, 2, 2}, {8, 1, 4}, {4, 1, 1}, {4, 1, 2}, {4, 2, 2}, {4, 1, 4}, {4, 2, 4}, {4, 1, 7},
    {4, 2, 7}, {2, 1, 1}, {2, 1, 2}, {2, 2, 2}, {2, 1, 4}, {2, 2, 4}, {2, 4, 4}, {2, 1, 7}, {2, 2, 7}, {2, 4, 7},
    {1, 1, 1}, {1, 1, 4}, {1, 2, 4}});
// clang-format on

class DepthwiseFamily {
 public:
  explicit DepthwiseFamily(const Task& task)
      : task_(task),
        window_(three_axes(task, task.step.as<Conv>()->window)),
        longest_vector_(vector_length({pixels_of(task, task.step.inputs[0])}, 1)) {}

  bool applies() const {
    const auto small = [](const WindowAxis& axis) { return axis.span() <= 13 && axis.stride <= 4; };
    return !task_.step.as<Conv>()->transposed && task_.step.output.rank() <= 4 && reads_channels_last(task_) &&
           compute_type(task_.step.inputs[1].dtype) == DType::F32 && std::ranges::all_of(window_, small);
  }

  std::optional<DepthwiseTile> fitted(const DepthwiseTile& tile) const {
    constexpr int64_t kMostProducts = 2800;  // More would compile slowly.
    const bool fits = tile.vector <= longest_vector_ && (tile.vector > 1 || longest_vector_ == 1);
    return fits && tile.results() * taps() <= kMostProducts ? std::optional(tile) : std::nullopt;
  }

  Cost cost(const DepthwiseTile& tile) const {
    const auto pixels = static_cast<double>(reach(1, tile.height) * reach(2, tile.width));
    const auto taps = static_cast<double>(this->taps());
    const double instructions =
        60 + (taps + 6) * tile.results() + pixels * (3 + tile.vector) + taps + 10.0 * tile.height * tile.width;
    const double loads = (pixels + 2 * taps) * std::max(tile.vector / 2, 1);
    return [=, threads = floor_div(element_count(tiles(tile)), tile.vector),
            multiprocessors = task_.target.multiprocessors](const Bindings& bindings) {
      const double warps =
          4 * std::ceil(static_cast<double>(threads.evaluate(bindings)) / 128 / multiprocessors);
      const double cycles = 2000 + instructions + 10 * pixels + warps * std::max(instructions / 4, loads);
      return cycles / 1.75;
    };
  }

  Kernel make(const DepthwiseTile& tile) const {
    Prelude prelude = depthwise_prelude(task_, "depthwise_tiled");
    prelude.constant("kTileHeight", tile.height);
    prelude.constant("kTileWidth", tile.width);
    Kernel kernel = finish_pointwise(task_, std::move(prelude), tiles(tile), {0, 2, 3, 4, 1}, 1, tile.vector);
    kernel.tactic = fmt::format("{}x{}x{}", tile.height, tile.width, tile.vector);
    return kernel;
  }

 private:
  int64_t taps() const { return window_[1].size * window_[2].size; }
  /// How many pixels along `axis` are read for `results` of them.
  int64_t reach(int axis, int results) const {
    return std::min((results - 1) * window_[axis].stride + window_[axis].span(), results * window_[axis].size);
  }
  Shape tiles(const DepthwiseTile& tile) const {
    Shape extents = output_extents(task_);
    extents[3] = ceil_div(extents[3], tile.height);
    extents[4] = ceil_div(extents[4], tile.width);
    return extents;
  }

  const Task& task_;
  Window window_;
  int longest_vector_;
};

}  // namespace

Kernel lower_pool(const Task& task) {
  const Pool& pool = *task.step.as<Pool>();
  const View& output = task.step.output;
  Prelude prelude = window_prelude(task, "pool", pool.window, false);
  prelude.constant("kMax", pool.kind == Pool::Max ? 1 : 0);
  prelude.constant("kCountPadding", pool.kind == Pool::PaddedAverage ? 1 : 0);
  prelude.macro("IDENTITY", pool.kind == Pool::Max ? extreme_literal(output.dtype, false) : "0");
  prelude.tensor("Out", pixels_of(task, output), 1);
  return finish_windowed(task, std::move(prelude));
}

Kernel lower_pool_gradient(const Task& task) {
  const PoolGradient& pool = *task.step.as<PoolGradient>();
  const View& upstream = task.step.inputs[0];
  const Access out = pixels_of(task, task.step.output);
  Prelude prelude = task.prelude("pool_gradient");
  prelude.window(three_axes(task, pool.window), spatial_sizes(task.step.output), spatial_sizes(upstream),
                 false);
  prelude.constant("kMax", pool.kind == Pool::Max ? 1 : 0);
  prelude.constant("kCountPadding", pool.kind == Pool::PaddedAverage ? 1 : 0);
  prelude.tensor("Upstream", pixels_of(task, upstream), 1);
  prelude.tensor("X", pixels_of(task, task.step.inputs.back()), 1);
  prelude.tensor("Out", out, 1);
  const bool channels_last = task.step.output.strides[1] == 1;
  return finish_pointwise(task, std::move(prelude), output_extents(task),
                          channels_last ? std::vector{0, 2, 3, 4, 1} : axes_from(0, 5), 1,
                          channels_last ? vector_for(task, {out}, 1) : 1);
}

std::vector<Kernel> lower_depthwise(const Task& task) {
  const DepthwiseFamily family(task);
  if (family.applies()) return likeliest(task, {tactics_of(family, kDepthwiseTiles)});
  return {finish_windowed(task, depthwise_prelude(task, "depthwise"))};
}

}  // namespace kiln::cuda
