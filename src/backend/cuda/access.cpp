#include "backend/cuda/access.h"

#include <algorithm>
#include <numeric>

namespace kiln::cuda {
namespace {

int dividing(int length, const Dim& dim) {
  while (length > 1 && !dim.divisible_by(length)) length /= 2;
  return length;
}

}  // namespace

Coordinate merged(const Coordinate& runs) {
  Coordinate result;
  for (const Run& run : runs) {
    if (run.extent == 1) continue;
    if (!result.empty() && result.back().stride == run.extent * run.stride) {
      result.back() = {result.back().extent * run.extent, run.stride};
    } else {
      result.push_back(run);
    }
  }
  return result;
}

Coordinate along(const View& view, const std::vector<int>& axes) {
  Coordinate runs;
  for (const int axis : axes) runs.push_back({view.shape[axis], view.strides[axis]});
  return merged(runs);
}

std::vector<int> axes_from(int first, int end) {
  std::vector<int> axes(std::max(end - first, 0));
  std::iota(axes.begin(), axes.end(), first);
  return axes;
}

Dim extent_of(const Coordinate& coordinate) {
  Dim extent = 1;
  for (const Run& run : coordinate) extent = extent * run.extent;
  return extent;
}

Dim step_of(const Coordinate& coordinate) { return coordinate.empty() ? 0 : coordinate.back().stride; }

int Access::pack(int coordinate, int most) const {
  if (coordinate < 0 || step_of(coordinates[coordinate]) != 1) return 1;
  const Run& vector = coordinates[coordinate].back();
  int length = dividing(std::min(most, static_cast<int>(16 / size_of(address.dtype))), address.offset);
  for (const Coordinate& runs : coordinates) {
    for (const Run& run : runs) length = dividing(length, &run == &vector ? run.extent : run.stride);
  }
  return length;
}

int vector_length(const std::vector<Access>& tensors, int coordinate, int most) {
  for (const Access& tensor : tensors) {
    const Coordinate& runs = tensor.coordinates[coordinate];
    most = runs.empty() ? 1 : dividing(most, runs.back().extent);
  }
  return most;
}

}  // namespace kiln::cuda
