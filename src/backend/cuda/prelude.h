// Writes the few lines that fit a .cu file to one step. A size that is known becomes a literal, and any
// other is passed as an argument, so one file gives both specialised and general kernels.
#pragma once

#include <string_view>

#include "backend/cuda/access.h"
#include "ops/expr.h"
#include "ops/window.h"

namespace kiln::cuda {

class Prelude {
 public:
  /// With `approximate`, transcendental functions need only be as exact as FP16.
  Prelude(std::string function, bool approximate);

  /// `constexpr int name`.
  void constant(std::string_view name, int64_t value);
  /// A macro for an int, which may read the kernel's `args`.
  void size(std::string_view name, const Dim& value);
  /// A macro that always reads `args`, so that steps which differ only in it share a kernel.
  void argument(std::string_view name, const Dim& value);
  void macro(std::string_view name, std::string_view text);
  void alias(std::string_view name, DType dtype);
  /// `constexpr int name(i)`.
  void constants(std::string_view name, const Extents& values);
  /// `type name(args, i)`.
  void sizes(std::string_view name, const Shape& values, std::string_view type = "int");
  /// sizes(), and also `unsigned over_name(args, i, number)`, which divides a number below 2^31 by size i.
  void divisors(std::string_view name, const Shape& values);
  /// Returns its place in Args::pointers.
  int pointer(const Address& address);
  /// The next of Args::maps.
  void tensor_map(TensorMap map) { kernel_.maps.push_back(std::move(map)); }

  /// The struct that common.cuh describes. `vector` is the coordinate along which the kernel moves
  /// several elements at once, or -1.
  void tensor(std::string_view name, const Access& access, int vector = -1);
  /// `Epilogue`, a Fusion that stores to tensors[0]. The formula's operands are the kernel's own result
  /// of type `own`, if there is one, and then the other tensors.
  void epilogue(const Expr& formula, std::optional<DType> own, const std::vector<Access>& tensors, int vector);
  /// What window.cuh reads, for a window of three axes.
  void window(const Window& window, const Shape& input, const Shape& output, bool transposed);

  Kernel finish(std::string tactic, const Dim& blocks, int threads, int shared_bytes = 0) &&;

 private:
  std::string value(const Dim& dim, std::string_view type = "int");
  size_t place_of(const Dim& dim);
  std::string quotient(const std::string& number, const Dim& divisor);
  std::string offset(const Access& access);

  Kernel kernel_;
  bool approximate_;
  std::string text_;
};

/// The C++ for a value of compute_type(dtype).
std::string literal(DType dtype, double real, int64_t integer = 0);
/// The same for the highest or lowest value of `dtype`.
std::string extreme_literal(DType dtype, bool highest);

}  // namespace kiln::cuda
