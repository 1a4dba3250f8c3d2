// Small constants in, and plain numbers out.
#pragma once

#include <cmath>
#include <numeric>

#include "ops/evaluate.h"
#include "ops/ops.h"
#include "support/fails_with.h"

namespace kiln {

inline Value tensor(Extents shape, const std::vector<double>& values, DType dtype = DType::F32) {
  return ops::constant(Tensor::from_reals(dtype, std::move(shape), values));
}

inline Value list(const std::vector<double>& values, DType dtype = DType::F32) {
  return tensor({std::ssize(values)}, values, dtype);
}

/// Holds 1, 2, 3, ...
inline Value counting(const Extents& shape, DType dtype = DType::F32) {
  std::vector<double> values(element_count(shape));
  std::iota(values.begin(), values.end(), 1);
  return tensor(shape, values, dtype);
}

inline Value unknown(Shape shape, DType dtype = DType::F32) { return ops::input(0, dtype, std::move(shape)); }

inline std::vector<double> numbers(const Value& value, const Bindings& bindings = {}) {
  return evaluate({value}, {}, bindings)[0].to_reals();
}

inline auto are(const std::vector<double>& values) {
  return ::testing::Pointwise(::testing::NanSensitiveDoubleEq(), values);
}

inline auto are_near(const std::vector<double>& values) {
  return ::testing::Pointwise(::testing::DoubleNear(1e-6), values);
}

inline auto is_invalid(const std::string& phrase) { return fails_with(ErrorCode::InvalidModel, phrase); }

inline bool guards_hold(const Value& value, const Bindings& bindings) {
  try {
    check_guards(value->guards, bindings);
    return true;
  } catch (const Error&) {
    return false;
  }
}

}  // namespace kiln
