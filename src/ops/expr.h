// Scalar formulas: the body of an elementwise node, and the epilogue of a fused one.
#pragma once

#include <array>
#include <span>
#include <string>
#include <vector>

#include "core/dtype.h"

namespace kiln {

// X(enumerator, function in scalar.h, arity, the operands it takes)
// clang-format off
#define KILN_SCALAR_FUNCTIONS(X) \
  X(Add, add, 2, Any) X(Sub, sub, 2, Any) X(Mul, mul, 2, Any) X(Div, div, 2, Any) X(Pow, pow, 2, Any) \
  X(Mod, mod, 2, Any) X(Fmod, fmod, 2, Any) X(Max, max, 2, Any) X(Min, min, 2, Any) \
  X(Neg, neg, 1, Any) X(Abs, abs, 1, Any) X(Sign, sign, 1, Any) X(Relu, relu, 1, Any) \
  X(Equal, equal, 2, Test) X(Less, less, 2, Test) X(LessEqual, less_equal, 2, Test) X(IsNan, is_nan, 1, Test) \
  X(And, bitwise_and, 2, Integer) X(Or, bitwise_or, 2, Integer) X(Xor, bitwise_xor, 2, Integer) \
  X(Exp, exp, 1, Real) X(Log, log, 1, Real) X(Expm1, expm1, 1, Real) X(Log1p, log1p, 1, Real) \
  X(Sqrt, sqrt, 1, Real) X(Erf, erf, 1, Real) \
  X(Floor, floor, 1, Real) X(Ceil, ceil, 1, Real) X(Round, round, 1, Real) \
  X(Sin, sin, 1, Real) X(Cos, cos, 1, Real) X(Tan, tan, 1, Real) \
  X(Asin, asin, 1, Real) X(Acos, acos, 1, Real) X(Atan, atan, 1, Real) \
  X(Sinh, sinh, 1, Real) X(Cosh, cosh, 1, Real) X(Tanh, tanh, 1, Real) \
  X(Asinh, asinh, 1, Real) X(Acosh, acosh, 1, Real) X(Atanh, atanh, 1, Real) \
  X(Sigmoid, sigmoid, 1, Real) X(Silu, silu, 1, Real) X(Softplus, softplus, 1, Real) \
  X(Gelu, gelu, 1, Real) X(GeluTanh, gelu_tanh, 1, Real)

enum class Fn {
  Operand,  ///< Reads operand number `integer`.
  Literal,  ///< `real` for a float type, otherwise `integer`.
  Cast,     ///< Converts to `type`, with its rounding or wrapping.
  Where,    ///< The condition, then the two choices.
#define KILN_ENUMERATOR(Name, function, arity, domain) Name,
  KILN_SCALAR_FUNCTIONS(KILN_ENUMERATOR)
#undef KILN_ENUMERATOR
};
// clang-format on

/// Test takes any type and gives Bool. The others give their operands' type.
enum class Domain { Any, Real, Integer, Test };

struct FnInfo {
  const char* name;  ///< The function in scalar.h.
  int arity;
  Domain domain;
};
const FnInfo& info_of(Fn fn);

/// One step of a formula. It computes in compute_type(type). A result of a narrow integer type wraps to
/// that type. A float result is rounded to a 16-bit type only by Cast.
struct Instr {
  Fn fn = Fn::Operand;
  DType type = DType::F32;
  std::array<int, 3> args{};  ///< Earlier instructions; info_of(fn).arity of them count.
  int64_t integer = 0;
  double real = 0;

  bool operator==(const Instr&) const = default;
};

/// A straight-line formula whose result is its last instruction. With none, it is operand 0.
struct Expr {
  std::vector<Instr> code;

  bool empty() const { return code.empty(); }
  bool operator==(const Expr&) const = default;

  /// Adds an instruction, or finds the same one, and returns its place.
  int append(const Instr& instr);
  /// Adds `other` with its operand i standing for instruction operands[i], and returns its result.
  int append(const Expr& other, std::span<const int> operands);
  /// The formula for instruction `result`, without the instructions it does not need.
  Expr ending_at(int result) const;
  /// Such as "relu(x0 + x1)".
  std::string text() const;
};

}  // namespace kiln
