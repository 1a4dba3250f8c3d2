// 3x3 convolution by Winograd's minimal filtering. A tile of 4x4 outputs takes 36 products for each pair of
// channels instead of 144, and one of 2x2 takes 16 instead of 36. Each of those "points" is a matrix product.
// On levels, every step is in whole numbers, so the result is exact.
#include <optional>

#include "backend/cpu/gemm.h"
#include "backend/cpu/kernel.h"
#include "core/share_out.h"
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
/// The results are made at most this many channels at a time.
constexpr int64_t kResultColumns = 64;
/// Keeps the points of a tile from falling into the same cache sets.
constexpr int64_t kPointPadding = 16;

/// What the three taps along one axis are multiplied by, for each point.
std::vector<std::array<double, 3>> filter_factors(int64_t side, Words words) {
  if (words == Words::Pairs) {
    if (side == 2) return {{2, 0, 0}, {1, 1, 1}, {1, -1, 1}, {0, 0, 2}};
    return {{6, 0, 0}, {-4, -4, -4}, {-4, 4, -4}, {1, 2, 4}, {1, -2, 4}, {0, 0, 12}};
  }
  if (side == 2) return {{1, 0, 0}, {0.5, 0.5, 0.5}, {0.5, -0.5, 0.5}, {0, 0, 1}};
  const double a = TileTransforms::kNearPoint, b = TileTransforms::kFarPoint;
  const auto at = [](double point, double other) {
    const double norm = 2 * point * point * (point * point - other * other);
    return std::array{1 / norm, point / norm, point * point / norm};
  };
  return {{1 / (a * a * b * b), 0, 0}, at(a, b), at(-a, b), at(b, a), at(-b, a), {0, 0, 1}};
}

/// A matrix of channels by filters for each point.
PackedMatrices transformed_weights(const TensorView& weights, int64_t side, Words words, const Simd& simd) {
  const auto factors = filter_factors(side, words);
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
  return {result.view(), 1, simd, words};
}

const TileTransforms& transforms_for(int64_t side, Words words, const Simd& simd) {
  if (words == Words::Pairs) return side == 2 ? simd.small_level_tiles : simd.large_level_tiles;
  return side == 2 ? simd.small_tiles : simd.large_tiles;
}

class TiledConvolution {
 public:
  TiledConvolution(const Conv& conv, const Operands& operands, const PackedMatrices& weights, int64_t side,
                   const Simd& simd)
      : x_(left_words(host::moved_last(operands.inputs[0], {1}), weights.words(), simd)),
        sliding_(conv.window, operands),
        weights_(weights),
        destination_(host::fused_views(conv, operands, {1}), conv.epilogue, simd),
        transforms_(transforms_for(side, weights.words(), simd)),
        side_(side),
        points_((side + 2) * (side + 2)),
        grid_{x_.shape[0], pieces(height().out, side), pieces(width().out, side)},
        tiles_(element_count(grid_)),
        zeros_(weights.depth()) {}

  void run() const {
    // Weights that no cache holds are worth using for more tiles at a time.
    const int64_t most = weights_.byte_size() > (4 << 20) ? 96 : 24, rows = Simd::kRows;
    const int64_t share = pieces(tiles_, 3 * thread_count());
    if (thread_count() == 1) return run_apart(even_piece(tiles_, most, rows));
    if (2 * share >= most) return run_apart(even_piece(tiles_, std::min(share, most), rows));
    run_together(even_piece(tiles_, most, rows));
  }

 private:
  /// A matrix for each point, with a row for each tile.
  struct Points {
    Points(int64_t points, int64_t tiles, int64_t columns)
        : row_stride(columns), stride(tiles * row_stride + kPointPadding), words(points * stride) {}

    float* at(int64_t point, int64_t tile) const { return words.data() + point * stride + tile * row_stride; }

    int64_t row_stride;
    int64_t stride;
    Floats words;
  };

  /// One thread's memory.
  struct Work {
    Work(const TiledConvolution& of, int64_t tiles, int64_t columns)
        : starts(tiles),
          sums(of.points_, tiles, columns),
          pixels(of.side_ * of.side_ * tiles * columns),
          writer(of.destination_) {}

    std::vector<const float*> starts;
    Points sums;
    Floats pixels;
    Destination::Writer writer;
  };

  /// Each thread takes its own blocks of tiles through every step.
  void run_apart(int64_t block) const {
    const int64_t width = even_piece(weights_.columns(), kResultColumns, weights_.simd().columns);
    share_out(pieces(tiles_, block), 1, [&](const NextItem& next) {
      const Points inputs(points_, block, weights_.depth());
      Work work(*this, block, width);
      while (const auto number = next()) {
        const Range tiles = piece_of(tiles_, block, *number);
        transform_input(tiles, inputs, 0);
        for (int64_t chunk = 0; chunk < pieces(weights_.columns(), width); ++chunk)
          finish(tiles, piece_of(weights_.columns(), width, chunk), inputs, 0, work);
      }
    });
  }

  /// With too few tiles for that, the threads transform them all, and then share out the filters too.
  void run_together(int64_t block) const {
    const Points inputs(points_, tiles_, weights_.depth());
    parallel_for(tiles_, host::grain_for(points_ * weights_.depth() * 4),
                 [&](int64_t begin, int64_t end) { transform_input({begin, end - begin}, inputs, begin); });
    const Simd& simd = weights_.simd();
    int64_t width = kResultColumns;
    const auto items = [&] { return pieces(tiles_, block) * pieces(weights_.columns(), width); };
    while (width > simd.columns && items() < 4 * thread_count()) width /= 2;
    while (block > Simd::kRows && items() < thread_count()) block = round_up(block / 2, Simd::kRows);
    const int64_t blocks = pieces(tiles_, block);
    share_out(items(), 1, [&](const NextItem& next) {
      Work work(*this, block, width);
      while (const auto item = next()) {
        const Range tiles = piece_of(tiles_, block, *item % blocks);
        finish(tiles, piece_of(weights_.columns(), width, *item / blocks), inputs, tiles.first, work);
      }
    });
  }

  const host::SlidingAxis& height() const { return sliding_.axes[1]; }
  const host::SlidingAxis& width() const { return sliding_.axes[2]; }

  void transform_input(Range tiles, const Points& inputs, int64_t first_row) const {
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
      transforms_.to_points(pixels.data(), weights_.depth(), inputs.at(0, first_row + i), inputs.stride);
    }
  }

  void finish(Range tiles, Range columns, const Points& inputs, int64_t first_row, Work& work) const {
    const Range depth{0, weights_.depth()};
    const PackedMatrices::Block later{0, depth, {columns.end() < weights_.columns() ? columns.end() : 0}};
    for (int64_t point = 0; point < points_; ++point) {
      for (int64_t i = 0; i < tiles.count; ++i) work.starts[i] = inputs.at(point, first_row + i);
      weights_.multiply({work.starts.data(), tiles.count, depth.count}, 0, {point, depth, columns},
                        point + 1 < points_ ? PackedMatrices::Block{point + 1, depth, columns} : later,
                        {DType::I32, work.sums.at(point, 0), tiles.count, columns.count, work.sums.row_stride});
    }
    store(tiles, columns, work);
  }

  /// Tiles that lie side by side leave together, a row of pixels at a time.
  void store(Range tiles, Range columns, Work& work) const {
    for (int64_t done = 0; done < tiles.count;) {
      const Odometer tile(grid_, tiles.first + done);
      const int64_t count = std::min(tiles.count - done, grid_[2] - tile[2]);
      const int64_t top = tile[1] * side_, left = tile[2] * side_, row_stride = count * side_ * columns.count;
      for (int64_t i = 0; i < count; ++i) {
        transforms_.from_points(work.sums.at(0, done + i), work.sums.stride, columns.count,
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
  const int64_t tiles_;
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

/// The side of the largest tile, up to `side`, whose sums can be recovered from their low 32 bits.
std::optional<int64_t> exact_side(int64_t side, const Tensor& weights) {
  const auto* level = static_cast<const int8_t*>(weights.data());
  int64_t greatest = 0;
  for (int64_t filter = 0; filter < weights.shape()[0]; ++filter) {
    int64_t above = 0, below = 0;
    for (int64_t i = 0; i < weights.shape()[1] * 9; ++i, ++level) {
      above += std::max<int>(*level, 0);
      below -= std::min<int>(*level, 0);
    }
    // This bounds signed levels too.
    greatest = std::max(greatest, 256 * std::max(above, below));
  }
  if (side == 4 && greatest < (1 << 25)) return 4;
  return greatest < (1 << 29) ? std::optional<int64_t>(2) : std::nullopt;
}

}  // namespace

std::optional<Kernel> winograd_kernel(const KernelRequest& request) {
  const auto* conv = request.step.as<Conv>();
  if (!conv || !request.on_floats()) return std::nullopt;
  const Value constant = request.program.constant(request.step.inputs[1]);
  std::optional<int64_t> side = constant ? tile_side(*conv, request.step) : std::nullopt;
  if (!side) return std::nullopt;
  // Sums of integers must stay exact. Quads are quicker without tiles.
  const Words words = request.words(constant.dim(1), constant.dim(1) * 9);
  if (words != Words::Floats || are_integers(constant)) {
    if (words != Words::Pairs || constant.dtype() != DType::Q8) return std::nullopt;
    side = exact_side(*side, evaluate_constant(constant));
    if (!side) return std::nullopt;
  }
  const Simd& simd = request.simd;
  return kernel_with_weights(
      request, fmt::format("winograd_{}x{}{}", *side, *side, words == Words::Pairs ? "_int8" : ""),
      [&simd, side = *side, words](const TensorView& weights) {
        return transformed_weights(weights, side, words, simd);
      },
      [conv, &simd, side = *side](const Operands& operands, const PackedMatrices& weights) {
        TiledConvolution(*conv, operands, weights, side, simd).run();
      });
}

}  // namespace kiln::cpu
