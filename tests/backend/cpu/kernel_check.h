// Checks a CPU kernel against its primitive's reference kernel.
#pragma once

#include <gtest/gtest.h>

#include <optional>

#include "ops/ops.h"

namespace kiln::cpu {

/// An operand that the check fills with seeded values between 0.25 and 1.25 in magnitude.
Value operand(Shape shape, DType dtype = DType::F32);

/// `node` followed by silu(result + bias) + residual, where the bias runs along `bias_axis`.
Value fused(const Value& node, int bias_axis);

/// The same with relu(result + bias + residual), or with bounds in place of the relu.
Value clamped(const Value& node, int bias_axis, std::optional<std::pair<double, double>> bounds = {});

/// Runs `node` with every instruction set, with its operands laid out in several ways and stored as FP32
/// and as a mix of types, and with its second operand known and unknown at compile time. The chosen
/// kernel's name must start with `family`, and it must write nothing outside its output.
void check_kernel(std::string_view family, const Value& node);

}  // namespace kiln::cpu
