#pragma once

#include <optional>

#include "backend/cpu/simd.h"

namespace kiln::cpu {

/// A formula as steps on one running value, which stays in registers. It serves arithmetic on floats and levels
/// whose rows are contiguous or one number; the Interpreter serves the rest. Each thread needs its own.
class VectorFormula {
 public:
  /// `tiles` are the output and then the operands. Later ones may differ only in place, size and row stride.
  static std::optional<VectorFormula> compile(const Expr& expr, std::span<const Tile> tiles, const Simd& simd);

  /// The tiles have one shape, of any size.
  void run(std::span<const Tile> tiles);

 private:
  class Compiler;

  /// A step that reads or writes a tile.
  struct Use {
    size_t step;
    size_t tile;
    int64_t element_size;
  };

  explicit VectorFormula(const Simd& simd) : simd_(&simd) {}

  const Simd* simd_;
  std::vector<FormulaStep> steps_;
  std::vector<Use> uses_;
  std::shared_ptr<std::byte> scratch_;
};

}  // namespace kiln::cpu
