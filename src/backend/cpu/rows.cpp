#include "backend/cpu/rows.h"

#include <utility>

#include "core/thread_pool.h"

namespace kiln::cpu {
namespace {

/// A block of rows that Destination::fill computes and then stores stays in the first-level cache.
constexpr int64_t kBlockElements = 4096;
/// If the output's columns are far apart, this many rows are stored together to fill its cache lines.
constexpr int64_t kTransposeRows = 16;

/// Leaves at least one row axis, and as few as all the views allow.
void merge_row_axes(std::vector<TensorView>& views) {
  for (TensorView& view : views) {
    view.shape.insert(view.shape.begin(), 1);
    view.strides.insert(view.strides.begin(), 0);
  }
  for (int inner = views[0].rank() - 2; inner > 0; --inner) {
    const auto mergeable = [&](const TensorView& view) {
      return view.shape[inner] == 1 || view.shape[inner - 1] == 1 ||
             view.strides[inner - 1] == view.strides[inner] * view.shape[inner];
    };
    if (!std::ranges::all_of(views, mergeable)) continue;
    for (TensorView& view : views) {
      view.strides.erase(view.strides.begin() + (view.shape[inner] == 1 ? inner : inner - 1));
      view.shape[inner - 1] *= view.shape[inner];
      view.shape.erase(view.shape.begin() + inner);
    }
  }
}

Tile part_of(Tile tile, int64_t row, int64_t column, int64_t rows, int64_t columns) {
  tile.data = advance(tile.data, tile.dtype, row * tile.row_stride + column * tile.column_stride);
  tile.rows = rows;
  tile.columns = columns;
  return tile;
}

}  // namespace

FloatView::FloatView(const TensorView& source, Layout layout) : TensorView(source) {
  const bool contiguous = rank() == 0 || shape.back() == 1 || strides.back() == 1;
  if (dtype == DType::F32 && (contiguous || layout == AnyStrides)) return;
  copy_ = Tensor(DType::F32, shape);
  TensorView::operator=(copy_.view());
  copy(source, *this);
}

FloatView::FloatView(Tensor words) : TensorView(words.view()), copy_(std::move(words)) {
  if (std::exchange(dtype, DType::F32) == DType::F32) return;
  shape.back() /= 2;
  strides = row_major_strides(shape);
}

FloatView FloatView::of_words(const TensorView& source, Words words) {
  if (words == Words::Floats) return {source, ContiguousRows};
  Tensor pairs(storage_of(words), source.shape);
  copy(source, pairs.view());
  return FloatView(std::move(pairs));
}

Odometer::Odometer(std::span<const int64_t> shape, int64_t number) : shape_(shape), index_(shape.size()) {
  for (size_t axis = shape.size(); axis-- > 0; number /= shape[axis]) index_[axis] = number % shape[axis];
}

Destination::Destination(std::vector<TensorView> views, Expr epilogue, const Simd& simd)
    : views_(std::move(views)), epilogue_(std::move(epilogue)), simd_(simd) {
  if (epilogue_.empty()) epilogue_.append({.fn = Fn::Operand, .type = DType::F32});
  merge_row_axes(views_);
}

Destination::Writer::Writer(const Destination& destination)
    : views_(destination.views_),
      interpreter_(destination.epilogue_, destination.simd_.float_loops),
      corners_(views_.size() + 1),
      tiles_(views_.size() + 1) {}

void Destination::Writer::write(const Tile& values, int64_t row, int64_t column) {
  const int64_t run = views_[0].shape.end()[-2];
  for (int64_t done = 0; done < values.rows;) {
    const int64_t rows = std::min(values.rows - done, run - (row + done) % run);
    write_run(part_of(values, done, 0, rows, values.columns), row + done, column);
    done += rows;
  }
}

/// These rows are evenly spaced in every view.
void Destination::Writer::write_run(const Tile& values, int64_t row, int64_t column) {
  // The output, then the formula's operands.
  corners_[1] = values;
  for (size_t i = 0; i < views_.size(); ++i) {
    const TensorView& view = views_[i];
    const int64_t offset = host::offset_of(view, view.rank() - 1, row) + column * view.strides.back();
    corners_[i == 0 ? 0 : i + 1] = {view.dtype,
                                    advance(view.data, view.dtype, offset),
                                    values.rows,
                                    values.columns,
                                    view.strides.end()[-2],
                                    view.strides.back()};
  }

  const int64_t least_rows = corners_[0].column_stride == 1 ? 1 : std::min(values.rows, kTransposeRows);
  const int64_t width = std::min(values.columns, kTileElements / least_rows);
  const int64_t height = kTileElements / width;
  for (int64_t top = 0; top < values.rows; top += height) {
    for (int64_t left = 0; left < values.columns; left += width) {
      for (size_t i = 0; i < tiles_.size(); ++i) {
        tiles_[i] = part_of(corners_[i], top, left, std::min(height, values.rows - top),
                            std::min(width, values.columns - left));
      }
      interpreter_.run(std::span(tiles_).subspan(1), tiles_[0]);
    }
  }
}

void Destination::fill(int64_t operations, const RowsBody& body) const {
  const int64_t length = columns();
  const int64_t block_rows =
      std::max(kBlockElements / length, views_[0].strides.back() == 1 ? 1 : kTransposeRows);
  parallel_for(rows(), host::grain_for(length * operations / 4), [&](int64_t begin, int64_t end) {
    const Floats block(std::min(block_rows, end - begin) * length);
    Writer writer(*this);
    for (int64_t first = begin; first < end; first += block_rows) {
      const int64_t count = std::min(block_rows, end - first);
      body(first, count, block.data());
      writer.write({DType::F32, block.data(), count, length, length}, first, 0);
    }
  });
}

}  // namespace kiln::cpu
