// Patterns for the primitives, so that a rule can be written as its formula.
#pragma once

#include "graph/pattern.h"
#include "ops/ops.h"

namespace kiln::passes {

/// Whether `value` is a Map of that one function.
bool is_call(const Value& value, Fn fn);

bool holds_bytes(const Value& value);

/// Any `T`, whatever its operands.
template <class T>
Pattern op() {
  return Pattern([](const Value& value) { return value.as<T>() != nullptr; });
}
template <class T>
Pattern op(std::vector<Pattern> operands) {
  return Pattern([](const Value& value) { return value.as<T>() != nullptr; }, std::move(operands));
}

Pattern constant();
/// A constant with one element.
Pattern number();
Pattern number(double value);
/// A number that is `value` but for the rounding of its type, or of a formula copied to five digits.
Pattern about(double value);

/// Add and Mul match their operands in either order.
Pattern call(Fn fn, std::vector<Pattern> operands);
Pattern mean(const Pattern& x);
Pattern cast_to(DType dtype, const Pattern& x);

inline Pattern operator+(const Pattern& a, const Pattern& b) { return call(Fn::Add, {a, b}); }
inline Pattern operator-(const Pattern& a, const Pattern& b) { return call(Fn::Sub, {a, b}); }
inline Pattern operator*(const Pattern& a, const Pattern& b) { return call(Fn::Mul, {a, b}); }
inline Pattern operator/(const Pattern& a, const Pattern& b) { return call(Fn::Div, {a, b}); }
inline Pattern erf(const Pattern& x) { return call(Fn::Erf, {x}); }
inline Pattern pow(const Pattern& x, const Pattern& exponent) { return call(Fn::Pow, {x, exponent}); }
inline Pattern sigmoid(const Pattern& x) { return call(Fn::Sigmoid, {x}); }
inline Pattern sqrt(const Pattern& x) { return call(Fn::Sqrt, {x}); }
inline Pattern tanh(const Pattern& x) { return call(Fn::Tanh, {x}); }

/// a * b * c, multiplied in any order.
inline Pattern product(const Pattern& a, const Pattern& b, const Pattern& c) {
  return (a * b) * c | (a * c) * b | (b * c) * a;
}

}  // namespace kiln::passes
