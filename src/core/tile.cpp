#include "core/tile.h"

#include <algorithm>
#include <cstdlib>

#include "core/share_out.h"

namespace kiln {
namespace {

constexpr int64_t kTilesPerThread = 32;
constexpr int64_t kTilesPerItem = 8;
constexpr int64_t kTransposeRows = 16;

struct Axis {
  int64_t size;
  Extents strides;  ///< One for each view.
  int64_t step = 1;

  int64_t steps() const { return (size + step - 1) / step; }
};

bool continues(const Axis& outer, const Axis& inner) {
  return std::ranges::equal(outer.strides, inner.strides,
                            [&](int64_t a, int64_t b) { return a == b * inner.size; });
}

/// At least two axes, the first view's fastest last, with neighbours merged where every view allows.
std::vector<Axis> merged_axes(std::span<const TensorView> views) {
  std::vector<Axis> axes;
  for (int i = 0; i < views[0].rank(); ++i) {
    if (views[0].shape[i] == 1) continue;
    axes.push_back({views[0].shape[i], {}});
    for (const TensorView& view : views) axes.back().strides.push_back(view.strides[i]);
  }
  std::ranges::stable_sort(axes, std::greater(), [](const Axis& axis) { return std::abs(axis.strides[0]); });

  std::vector<Axis> merged;
  for (Axis& axis : axes) {
    if (!merged.empty() && continues(merged.back(), axis)) {
      axis.size *= merged.back().size;
      merged.pop_back();
    }
    merged.push_back(std::move(axis));
  }
  while (merged.size() < 2) merged.insert(merged.begin(), {1, Extents(views.size(), 0)});
  return merged;
}

/// If some view is contiguous along an outer axis, makes that axis the tiles' rows, so that each cache
/// line of that view is used whole.
bool arrange_transpose(std::vector<Axis>& axes) {
  for (size_t view = 1; view < axes.back().strides.size(); ++view) {
    if (std::abs(axes.back().strides[view]) <= 1) continue;
    const auto last = axes.end() - 1;
    const auto found = std::find_if(axes.begin(), last, [&](const Axis& a) { return a.strides[view] == 1; });
    if (found == last) continue;
    std::rotate(found, found + 1, last);
    return true;
  }
  return false;
}

std::vector<Axis> tiled_axes(std::span<const TensorView> views) {
  std::vector<Axis> axes = merged_axes(views);
  const bool transposed = arrange_transpose(axes);
  Axis& rows = axes[axes.size() - 2];
  Axis& columns = axes.back();
  columns.step = std::min(columns.size, kTileElements / (transposed ? std::min(rows.size, kTransposeRows) : 1));
  rows.step = kTileElements / columns.step;
  return axes;
}

void locate(const std::vector<Axis>& axes, std::span<const TensorView> views, int64_t number,
            std::span<Tile> tiles) {
  const Axis& rows = axes[axes.size() - 2];
  const Axis& columns = axes.back();
  for (size_t i = 0; i < views.size(); ++i) {
    tiles[i] = {views[i].dtype, views[i].data, 1, 1, rows.strides[i], columns.strides[i]};
  }
  for (auto axis = axes.rbegin(); axis != axes.rend(); ++axis) {
    const int64_t first = number % axis->steps() * axis->step;
    const int64_t length = std::min(axis->step, axis->size - first);
    number /= axis->steps();
    for (size_t i = 0; i < tiles.size(); ++i) {
      tiles[i].data = advance(tiles[i].data, tiles[i].dtype, first * axis->strides[i]);
      if (&*axis == &rows) tiles[i].rows = length;
      if (&*axis == &columns) tiles[i].columns = length;
    }
  }
}

}  // namespace

void for_each_tile(std::span<const TensorView> views, const std::function<TileBody()>& make_body) {
  if (views[0].size() == 0) return;
  const std::vector<Axis> axes = tiled_axes(views);
  int64_t count = 1;
  for (const Axis& axis : axes) count *= axis.steps();

  share_out((count - 1) / kTilesPerItem + 1, kTilesPerThread / kTilesPerItem, [&](const NextItem& next) {
    const TileBody body = make_body();
    std::vector<Tile> tiles(views.size());
    while (const auto item = next()) {
      for (int64_t number = *item * kTilesPerItem; number < std::min((*item + 1) * kTilesPerItem, count);
           ++number) {
        locate(axes, views, number, tiles);
        body(tiles);
      }
    }
  });
}

}  // namespace kiln
