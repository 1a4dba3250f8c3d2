// Scalar functions on symbolic numbers.
#pragma once

#include <optional>
#include <span>

#include "core/dim.h"
#include "ops/expr.h"

namespace kiln::onnx {

/// Exporters pass sizes through floats, as in floor(height * 0.5), so an element is not always whole.
struct Fraction {
  Dim top;
  int64_t bottom = 1;
};

/// Gives nothing unless `value` is a short binary fraction, whose products with sizes are exact as floats.
std::optional<Fraction> exact_fraction(double value);

/// `fn` on `args`, with a result of type `dtype`. Gives nothing where a Fraction cannot say it exactly.
std::optional<Fraction> apply_function(Fn fn, DType dtype, std::span<const Fraction> args);

/// These give 1 or 0. They are constants wherever the operands' bounds decide.
Dim is_less(const Dim& a, const Dim& b);
Dim is_equal(const Dim& a, const Dim& b);
Dim choose(const Dim& condition, const Dim& if_true, const Dim& if_false);

}  // namespace kiln::onnx
