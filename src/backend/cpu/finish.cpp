#include "backend/cpu/finish.h"

#include <algorithm>
#include <cmath>

namespace kiln::cpu {
namespace {

bool is_rows_of_floats(const Tile& tile) { return tile.dtype == DType::F32 && tile.column_stride == 1; }

/// Undoes a formula, from its result back to its first operand.
class Peeler {
 public:
  explicit Peeler(const Expr& expr) : code_(expr.code), top_(&code_.back()) {}

  bool is_bare() const { return top_->fn == Fn::Operand && top_->integer == 0; }

  bool peel_relu() {
    if (top_->fn != Fn::Relu) return false;
    top_ = &code_[top_->args[0]];
    return true;
  }

  /// Removes a last `fn` of which one argument is a `leaf` other than the first operand, and gives that.
  const Instr* peel(Fn fn, Fn leaf) {
    for (int side = 0; top_->fn == fn && side < 2; ++side) {
      const Instr& other = code_[top_->args[1 - side]];
      if (other.fn != leaf || (leaf == Fn::Operand ? other.integer == 0 : std::isnan(other.real))) continue;
      top_ = &code_[top_->args[side]];
      return &other;
    }
    return nullptr;
  }

 private:
  const std::vector<Instr>& code_;
  const Instr* top_;
};

}  // namespace

std::optional<Finish> as_finish(const Expr& epilogue, std::span<const Tile> tiles) {
  if (!std::ranges::all_of(tiles, is_rows_of_floats)) return std::nullopt;
  Finish finish{.output = static_cast<float*>(tiles[0].data), .stride = tiles[0].row_stride};
  Peeler rest(epilogue);
  if (const Instr* bound = rest.peel(Fn::Min, Fn::Literal)) finish.highest = static_cast<float>(bound->real);
  if (const Instr* bound = rest.peel(Fn::Max, Fn::Literal)) {
    finish.lowest = static_cast<float>(bound->real);
  } else if (rest.peel_relu()) {
    finish.lowest = 0;
  }
  while (const Instr* operand = rest.peel(Fn::Add, Fn::Operand)) {
    const Tile& tile = tiles[operand->integer + 1];
    if (finish.bias || (finish.residual && tile.row_stride != 0)) return std::nullopt;
    if (tile.row_stride == 0) {
      finish.bias = static_cast<const float*>(tile.data);
    } else {
      finish.residual = static_cast<const float*>(tile.data);
      finish.residual_stride = tile.row_stride;
    }
  }
  return rest.is_bare() ? std::optional(finish) : std::nullopt;
}

}  // namespace kiln::cpu
