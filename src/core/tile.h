// Strided tensors of any element type, cut into small matrices that tight loops can work on.
#pragma once

#include <functional>
#include <span>

#include "core/tensor.h"

namespace kiln {

/// A borrowed matrix. Strides count elements.
struct Tile {
  DType dtype = DType::F32;
  void* data = nullptr;
  int64_t rows = 1;
  int64_t columns = 1;
  int64_t row_stride = 0;
  int64_t column_stride = 1;

  int64_t size() const { return rows * columns; }
  bool dense() const { return column_stride == 1 && (rows == 1 || row_stride == columns); }
};

/// The most elements in a tile that for_each_tile gives.
constexpr int64_t kTileElements = 512;

inline void* advance(void* data, DType dtype, int64_t elements) {
  return static_cast<std::byte*>(data) + elements * static_cast<int64_t>(size_of(dtype));
}

/// Converts between a tile and dense rows of float, double or int64_t. A float becomes an integer by
/// rounding toward zero, saturating at 64 bits and then wrapping; NaN gives zero.
template <class T>
void load_tile(const Tile& from, T* to);
template <class T>
void store_tile(const T* from, const Tile& to);

/// Receives the same elements of each view, in the views' order.
using TileBody = std::function<void(std::span<const Tile>)>;

/// Covers views of one shape with tiles, in the first view's memory order, on many threads.
/// Each thread's share goes to a new result of `make_body`, which can therefore own scratch memory.
void for_each_tile(std::span<const TensorView> views, const std::function<TileBody()>& make_body);

}  // namespace kiln
