#include <fmt/ranges.h>

#include <algorithm>

#include "core/dim.h"
#include "core/error.h"

namespace kiln {
namespace {

template <class T>
std::vector<T> strides_of(const std::vector<T>& shape) {
  std::vector<T> strides(shape.size(), 1);
  for (size_t axis = shape.size(); axis-- > 1;) strides[axis - 1] = strides[axis] * shape[axis];
  return strides;
}

}  // namespace

Dim element_count(const Shape& shape) {
  Dim count = 1;
  for (const Dim& dim : shape) count = count * dim;
  return count;
}

int64_t element_count(const Extents& extents) {
  // An empty tensor's other extents still make its strides, so they may not overflow either.
  int64_t count = 1;
  bool empty = false;
  for (const int64_t extent : extents) {
    if (extent < 0) fail(ErrorCode::InvalidArgument, "the shape {} has a negative size", to_text(extents));
    empty = empty || extent == 0;
    if (__builtin_mul_overflow(count, std::max<int64_t>(extent, 1), &count) || count > INT64_MAX / 16) {
      fail(ErrorCode::InvalidArgument, "the shape {} has too many elements", to_text(extents));
    }
  }
  return empty ? 0 : count;
}

bool is_static(const Shape& shape) { return std::ranges::all_of(shape, &Dim::is_constant); }

Extents evaluate(const Shape& shape, const Bindings& bindings) {
  Extents extents;
  extents.reserve(shape.size());
  for (const Dim& dim : shape) extents.push_back(dim.evaluate(bindings));
  return extents;
}

Shape to_shape(const Extents& extents) { return {extents.begin(), extents.end()}; }
Shape row_major_strides(const Shape& shape) { return strides_of(shape); }
Extents row_major_strides(const Extents& extents) { return strides_of(extents); }
std::string to_text(const Shape& shape) { return fmt::format("[{}]", fmt::join(shape, ", ")); }
std::string to_text(const Extents& extents) { return fmt::format("[{}]", fmt::join(extents, ", ")); }

}  // namespace kiln
