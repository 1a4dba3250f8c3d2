#pragma once

#include <optional>

#include "backend/cpu/simd.h"

namespace kiln::cpu {

/// An epilogue as a Finish, if it is that simple. `tiles` are the output and then the epilogue's operands.
std::optional<Finish> as_finish(const Expr& epilogue, std::span<const Tile> tiles);

/// The same for the sums from `row` and `column` on.
inline Finish moved_to(Finish finish, int64_t row, int64_t column) {
  finish.output += row * finish.stride + column;
  if (finish.bias) finish.bias += column;
  if (finish.residual) finish.residual += row * finish.residual_stride + column;
  return finish;
}

}  // namespace kiln::cpu
