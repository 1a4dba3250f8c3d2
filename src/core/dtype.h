#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include "core/half.h"

namespace kiln {

/// Element types, numbered as in ONNX.
enum class DType {
  F32 = 1,
  U8 = 2,
  I8 = 3,
  U16 = 4,
  I16 = 5,
  I32 = 6,
  I64 = 7,
  Bool = 9,
  F16 = 10,
  F64 = 11,
  U32 = 12,
  U64 = 13,
  BF16 = 16,
  F8E4M3 = 17,
  F8E4M3Fnuz = 18,
  F8E5M2 = 19,
  F8E5M2Fnuz = 20,
  U4 = 21,
  I4 = 22,
  F4E2M1 = 23,
  F8E8M0 = 24,
  U2 = 25,
  I2 = 26,
  // Kiln's own, for quantised tensors: floats that are whole numbers, stored as int8 or uint8. A store rounds
  // to the nearest even level and saturates, and NaN gives zero. No model or caller has these types.
  Q8 = 100,
  UQ8 = 101
};

std::optional<DType> dtype_from_onnx(int64_t number);
size_t size_of(DType dtype);
/// NumPy's spelling: "float32", "int64", "bool".
std::string_view name_of(DType dtype);
inline std::string_view format_as(DType dtype) { return name_of(dtype); }

constexpr bool is_levels(DType dtype) { return dtype == DType::Q8 || dtype == DType::UQ8; }

constexpr bool is_float(DType dtype) {
  return dtype == DType::F32 || dtype == DType::F16 || dtype == DType::BF16 || dtype == DType::F64 ||
         is_levels(dtype);
}

/// An 8-bit float, or a type of 4 or 2 bits. An element takes a byte, which kernels move but do not interpret.
constexpr bool is_narrow(DType dtype) { return dtype >= DType::F8E4M3 && dtype <= DType::I2; }

/// Kernels compute in one of three types, whatever the storage: F32, F64 or I64.
constexpr DType compute_type(DType dtype) {
  if (dtype == DType::F64) return DType::F64;
  return is_float(dtype) ? DType::F32 : DType::I64;
}

}  // namespace kiln
