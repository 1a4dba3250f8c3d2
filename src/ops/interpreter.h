#pragma once

#include <memory>

#include "core/tile.h"
#include "ops/expr.h"

namespace kiln {

/// Evaluates a formula a tile at a time, with one tight loop for each instruction. It owns its
/// registers, so each thread needs its own.
class Interpreter {
 public:
  /// Applies one function to `count` elements of its compute type.
  using Loop = void (*)(const void* const* args, void* result, int64_t count);
  /// Offers a quicker loop for a function on floats, or null.
  using FloatLoops = Loop (*)(Fn fn);

  /// `expr` is not empty, and outlives the interpreter.
  explicit Interpreter(const Expr& expr, FloatLoops float_loops = nullptr);

  /// The tiles have one shape, of at most kTileElements. An operand may be `output` itself.
  void run(std::span<const Tile> operands, const Tile& output);

 private:
  void* block(size_t index) const;
  void convert(const Tile& from, DType type, void* result) const;
  const void* execute(size_t index, std::span<const Tile> operands, void* result, int64_t count);
  const void* read(size_t index, const Tile& operand, void* result);

  const std::vector<Instr>& code_;
  std::vector<Loop> loops_;
  std::vector<const void*> values_;
  std::vector<Tile> held_;  ///< The broadcast operand that each register holds, if any.
  std::shared_ptr<std::byte> blocks_;
};

/// evaluate_expr, with a back end's own loops.
void interpret(const Expr& expr, std::span<const TensorView> operands, const TensorView& output,
               Interpreter::FloatLoops float_loops);

}  // namespace kiln
