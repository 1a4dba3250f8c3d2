#include "core/tensor.h"

#include <cstring>

#include "core/error.h"
#include "core/memory.h"
#include "core/tile.h"

namespace kiln {
namespace {

Tile whole(const Tensor& tensor) { return {tensor.dtype(), tensor.data(), 1, tensor.size()}; }

template <class T>
Tensor from_values(DType dtype, Extents shape, const std::vector<T>& values) {
  if (element_count(shape) != static_cast<int64_t>(values.size())) {
    fail(ErrorCode::InvalidArgument, "{} values do not fill a tensor of shape {}", values.size(),
         to_text(shape));
  }
  Tensor tensor(dtype, std::move(shape));
  store_tile(values.data(), whole(tensor));
  return tensor;
}

template <class T>
std::vector<T> to_values(const Tensor& tensor) {
  std::vector<T> values(static_cast<size_t>(tensor.size()));
  load_tile(whole(tensor), values.data());
  return values;
}

template <size_t Size>
void move_tile(std::span<const Tile> tiles) {
  constexpr auto kSize = static_cast<int64_t>(Size);
  const Tile to = tiles[0];
  const Tile from = tiles[1];
  for (int64_t row = 0; row < to.rows; ++row) {
    std::byte* target = static_cast<std::byte*>(to.data) + row * to.row_stride * kSize;
    const std::byte* source = static_cast<const std::byte*>(from.data) + row * from.row_stride * kSize;
    if (to.column_stride == 1 && from.column_stride == 1) {
      std::memmove(target, source, static_cast<size_t>(to.columns) * Size);
      continue;
    }
    for (int64_t i = 0; i < to.columns; ++i) {
      std::memmove(target + i * to.column_stride * kSize, source + i * from.column_stride * kSize, Size);
    }
  }
}

template <class T>
void convert_tile(std::span<const Tile> tiles) {
  if constexpr (std::is_same_v<T, float>) {
    if (tiles[0].dtype == DType::F32 && tiles[0].dense())
      return load_tile(tiles[1], static_cast<float*>(tiles[0].data));
  }
  T values[kTileElements];
  load_tile(tiles[1], values);
  store_tile(values, tiles[0]);
}

TileBody copier(DType from, DType to) {
  if (from == to && from != DType::F32) {
    switch (size_of(from)) {
      case 1: return move_tile<1>;
      case 2: return move_tile<2>;
      case 4: return move_tile<4>;
      default: return move_tile<8>;
    }
  }
  if (is_levels(from) && to == DType::I16) return convert_tile<int16_t>;
  if (!is_float(from) && !is_float(to)) return convert_tile<int64_t>;
  const DType through = from == DType::F64 || !is_float(from) ? compute_type(to) : DType::F32;
  return through == DType::F32 ? convert_tile<float> : convert_tile<double>;
}

}  // namespace

TensorView TensorView::broadcast_to(const Extents& target) const {
  TensorView result{dtype, target, Extents(target.size(), 0), data};
  for (int axis = 0; axis < rank(); ++axis) {
    const int place = axis + result.rank() - rank();
    if (place < 0 || (shape[axis] != 1 && shape[axis] != target[place])) {
      fail(ErrorCode::InvalidArgument, "shape {} does not broadcast to {}", to_text(shape), to_text(target));
    }
    if (shape[axis] != 1) result.strides[place] = strides[axis];
  }
  return result;
}

Tensor::Tensor(DType dtype, Extents shape) : dtype_(dtype), shape_(std::move(shape)) {
  std::shared_ptr<std::byte> memory = allocate_aligned(byte_size());
  data_ = memory.get();
  owner_ = std::move(memory);
}

Tensor::Tensor(DType dtype, Extents shape, const void* data, std::shared_ptr<const void> owner)
    : dtype_(dtype), shape_(std::move(shape)), data_(const_cast<void*>(data)), owner_(std::move(owner)) {
  const size_t bytes = byte_size();
  if (reinterpret_cast<uintptr_t>(data) % size_of(dtype) == 0) return;
  Tensor aligned(dtype_, shape_);
  std::memcpy(aligned.data_, data, bytes);
  *this = std::move(aligned);
}

Tensor Tensor::from_reals(DType dtype, Extents shape, const std::vector<double>& values) {
  return from_values(dtype, std::move(shape), values);
}

Tensor Tensor::from_integers(DType dtype, Extents shape, const std::vector<int64_t>& values) {
  return from_values(dtype, std::move(shape), values);
}

std::vector<double> Tensor::to_reals() const { return to_values<double>(*this); }

std::vector<int64_t> Tensor::to_integers() const { return to_values<int64_t>(*this); }

void copy(const TensorView& from, const TensorView& to) {
  if (from.shape != to.shape) {
    fail(ErrorCode::Internal, "cannot copy shape {} to shape {}", to_text(from.shape), to_text(to.shape));
  }
  const TensorView views[] = {to, from};
  for_each_tile(views, [&] { return copier(from.dtype, to.dtype); });
}

}  // namespace kiln
