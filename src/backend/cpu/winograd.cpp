// 3x3 convolution by Winograd's minimal filtering. A tile of 4x4 outputs takes 36 products for each pair of
// channels instead of 144, and one of 2x2 takes 16 instead of 36. Each of those "points" is a matrix product.
#include <optional>

#include "backend/cpu/gemm.h"
#include "backend/cpu/kernel.h"
#include "core/thread_pool.h"
#include "ops/elementwise.h"
#include "ops/sliding.h"

namespace kiln::cpu {
namespace {

/// With fewer channels, the transforms cost more than they save.
constexpr int64_t kFewestTransformedChannels = 16;
/// With fewer tiles, reading the larger weights does.
constexpr int64_t kFewestTiles = 12;
/// Past this many pairs of channels, only the small tile is worth its memory.
constexpr int64_t kMostPairsForLargeTiles = 1 << 19;
/// The results are made this many channels at a time.
constexpr int64_t kResultColumns = 64;
constexpr int64_t kPanelDepth = 256;
/// Keeps the points of a tile from falling into the same cache sets.
constexpr int64_t kPointPadding = 16;

/// What the three taps along one axis are multiplied by, for each point.
std::vector<std::array<double, 3>> filter_factors(int64_t side) {
  if (side == 2) return {{1, 0, 0}, {0.5, 0.5, 0.5}, {0.5, -0.5, 0.5}, {0, 0, 1}};
  const double a = TileTransforms::kNearPoint, b = TileTransforms::kFarPoint;
  const auto at = [](double point, double other) {
    const double norm = 2 * point * point * (point * point - other * other);
    return std::array{1 / norm, point / norm, point * point / norm};
  };
  return {{1 / (a * a * b * b), 0, 0}, at(a, b), at(-a, b), at(b, a), at(-b, a), {0, 0, 1}};
}

/// A matrix of channels by filters for each point.
PackedMatrices transformed_weights(const TensorView& weights, int64_t side, const Simd& simd) {
  const auto factors = filter_factors(side);
  const int64_t points = side + 2, pairs = weights.shape[0] * weights.shape[1];
  const host::Dense<float> taps(host::permuted(weights, {2, 3, 1, 0}));
  const host::Dense<float> result({points * points, weights.shape[1], weights.shape[0]});
  parallel_for(points * points, host::grain_for(pairs), [&](int64_t begin, int64_t end) {
    for (int64_t point = begin; point < end; ++point) {
      std::array<const float*, 9> rows{};
      std::array<float, 9> products{};
      for (int64_t tap = 0; tap < 9; ++tap) {
        rows[tap] = taps.data() + tap * pairs;
        products[tap] = static_cast<float>(factors[point / points][tap / 3] * factors[point % points][tap % 3]);
      }
      simd.blend({rows.data(), 9, pairs}, products.data(), result.data() + point * pairs);
    }
  });
  return {result.view(), 1, simd};
}

class TiledConvolution {
 public:
  TiledConvolution(const Conv& conv, const Operands& operands, const PackedMatrices& weights, int64_t side,
                   const Simd& simd)
      : x_(host::moved_last(operands.inputs[0], {1}), FloatView::ContiguousRows),
        sliding_(conv.window, operands),
        weights_(weights),
        destination_(host::fused_views(conv, operands, {1}), conv.epilogue, simd),
        transforms_(side == 2 ? simd.small_tiles : simd.large_tiles),
        side_(side),
        points_((side + 2) * (side + 2)),
        grid_{x_.shape[0], pieces(height().out, side), pieces(width().out, side)},
        zeros_(weights.depth()) {}

  void run() const {
    // Weights that no cache holds are worth using for more tiles at a time.
    const int64_t most = (weights_.byte_size() > (4 << 20) ? 16 : 4) * Simd::kRows;
    const int64_t tiles = element_count(grid_);
    const int64_t block = round_up(pieces(tiles, pieces(tiles, most)), Simd::kRows);
    const int64_t blocks = pieces(tiles, block), chunks = pieces(weights_.columns(), kResultColumns);
    // Threads that share a block of tiles each transform its input.
    const int64_t shares =
        blocks >= 4 * int64_t{thread_count()} ? 1 : std::min<int64_t>(chunks, thread_count());
    parallel_for(blocks * shares, 1, [&](int64_t begin, int64_t end) {
      Work work(*this, block);
      for (int64_t item = begin; item < end; ++item) {
        const int64_t first = item / shares * block, share = item % shares;
        const Range own{first, std::min(block, tiles - first)};
        transform_input(own, work);
        for (int64_t chunk = chunks * share / shares; chunk < chunks * (share + 1) / shares; ++chunk) {
          const int64_t column = chunk * kResultColumns;
          const Range columns{column, std::min(kResultColumns, weights_.columns() - column)};
          multiply(own.count, columns, work);
          store(own, columns, work);
        }
      }
    });
  }

 private:
  /// One thread's memory. The first two hold a matrix for each point, with a row for each tile.
  struct Work {
    Work(const TiledConvolution& of, int64_t tiles)
        : input_stride(tiles * of.weights_.depth() + kPointPadding),
          sum_stride(tiles * kResultColumns + kPointPadding),
          inputs(of.points_ * input_stride),
          sums(of.points_ * sum_stride),
          pixels(of.side_ * of.side_ * tiles * kResultColumns),
          writer(of.destination_) {}

    int64_t input_stride;
    int64_t sum_stride;
    Floats inputs;
    Floats sums;
    Floats pixels;
    Destination::Writer writer;
  };

  const host::SlidingAxis& height() const { return sliding_.axes[1]; }
  const host::SlidingAxis& width() const { return sliding_.axes[2]; }

  void transform_input(Range tiles, const Work& work) const {
    Odometer tile(grid_, tiles.first);
    std::array<const float*, 36> pixels{};
    for (int64_t i = 0; i < tiles.count; ++i, tile.next()) {
      const float** pixel = pixels.data();
      for (int64_t row = 0; row < side_ + 2; ++row) {
        const int64_t y = height().source(tile[1] * side_, row);
        for (int64_t column = 0; column < side_ + 2; ++column) {
          const int64_t x = width().source(tile[2] * side_, column);
          *pixel++ = height().contains(y) && width().contains(x)
                         ? x_.floats() + (tile[0] * x_.strides[0] + y * x_.strides[1] + x * x_.strides[2])
                         : zeros_.data();
        }
      }
      transforms_.to_points(pixels.data(), weights_.depth(), work.inputs.data() + i * weights_.depth(),
                            work.input_stride);
    }
  }

  void multiply(int64_t tiles, Range columns, const Work& work) const {
    for (int64_t point = 0; point < points_; ++point) {
      const Tile sums{DType::F32, work.sums.data() + point * work.sum_stride, tiles, columns.count,
                      kResultColumns};
      for (int64_t first = 0; first < weights_.depth(); first += kPanelDepth) {
        const Range depth{first, std::min(kPanelDepth, weights_.depth() - first)};
        float* const inputs = work.inputs.data() + point * work.input_stride + first;
        weights_.multiply({DType::F32, inputs, tiles, depth.count, weights_.depth()}, point, depth, columns,
                          sums);
      }
    }
  }

  /// Tiles that lie side by side leave together, a row of pixels at a time.
  void store(Range tiles, Range columns, Work& work) const {
    for (int64_t done = 0; done < tiles.count;) {
      const Odometer tile(grid_, tiles.first + done);
      const int64_t count = std::min(tiles.count - done, grid_[2] - tile[2]);
      const int64_t top = tile[1] * side_, left = tile[2] * side_, row_stride = count * side_ * columns.count;
      for (int64_t i = 0; i < count; ++i) {
        transforms_.from_points(work.sums.data() + (done + i) * kResultColumns, work.sum_stride, columns.count,
                                work.pixels.data() + i * side_ * columns.count, row_stride);
      }
      for (int64_t row = 0; row < std::min(side_, height().out - top); ++row) {
        work.writer.write({DType::F32, work.pixels.data() + row * row_stride,
                           std::min(count * side_, width().out - left), columns.count, columns.count},
                          (tile[0] * height().out + top + row) * width().out + left, columns.first);
      }
      done += count;
    }
  }

  const FloatView x_;
  const host::Sliding sliding_;
  const PackedMatrices& weights_;
  const Destination destination_;
  const TileTransforms& transforms_;
  const int64_t side_;
  const int64_t points_;
  const Extents grid_;  ///< Images, and rows and columns of tiles.
  const std::vector<float> zeros_;
};

/// The side of the tile that suits a step, if any does. A dynamic size is taken to be large.
std::optional<int64_t> tile_side(const Conv& conv, const Step& step) {
  const Shape& weights = step.inputs[1].shape;
  const bool is_dense = std::ranges::all_of(conv.window, [](const WindowAxis& axis) {
    return axis.size == 3 && axis.stride == 1 && axis.dilation == 1;
  });
  if (!is_dense || conv.window.size() != 2 || conv.groups != 1 || conv.transposed) return std::nullopt;
  const int64_t filters = weights[0].constant(), channels = weights[1].constant();
  if (std::min(filters, channels) < kFewestTransformedChannels) return std::nullopt;
  for (const int64_t side : {4, 2}) {
    const Dim tiles = ceil_div(step.output.shape[2], side) * ceil_div(step.output.shape[3], side);
    if (tiles.highest() >= kFewestTiles && (side == 2 || filters * channels <= kMostPairsForLargeTiles))
      return side;
  }
  return std::nullopt;
}

/// Whether they were converted from integers, less a zero point perhaps, and not scaled.
bool are_integers(Value weights) {
  while (const Map* map = weights.as<Map>()) {
    if (map->single_function() != Fn::Cast && map->single_function() != Fn::Sub) break;
    weights = Value(weights.input(0));
  }
  return is_levels(weights.dtype()) || !is_float(weights.dtype());
}

}  // namespace

std::optional<Kernel> winograd_kernel(const KernelRequest& request) {
  const auto* conv = request.step.as<Conv>();
  if (!conv || !request.on_floats()) return std::nullopt;
  // Sums of integers must stay exact.
  const Value constant = request.program.constant(request.step.inputs[1]);
  if (!constant || are_integers(constant)) return std::nullopt;
  const std::optional<int64_t> side = tile_side(*conv, request.step);
  if (!side) return std::nullopt;
  const Simd& simd = request.simd;
  return kernel_with_weights(
      request, fmt::format("winograd_{}x{}", *side, *side),
      [&simd, side = *side](const TensorView& weights) { return transformed_weights(weights, side, simd); },
      [conv, &simd, side = *side](const Operands& operands, const PackedMatrices& weights) {
        TiledConvolution(*conv, operands, weights, side, simd).run();
      });
}

}  // namespace kiln::cpu
