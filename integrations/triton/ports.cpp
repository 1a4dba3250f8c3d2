#include "ports.h"

#include <algorithm>

namespace kiln::triton {

const char* triton_name_of(DType dtype) {
  switch (dtype) {
    case DType::Bool: return "BOOL";
    case DType::UInt8: return "UINT8";
    case DType::UInt16: return "UINT16";
    case DType::UInt32: return "UINT32";
    case DType::UInt64: return "UINT64";
    case DType::Int8: return "INT8";
    case DType::Int16: return "INT16";
    case DType::Int32: return "INT32";
    case DType::Int64: return "INT64";
    case DType::Float16: return "FP16";
    case DType::BFloat16: return "BF16";
    case DType::Float32: return "FP32";
    case DType::Float64: return "FP64";
    default: return nullptr;
  }
}

bool shapes_agree(std::span<const int64_t> a, std::span<const int64_t> b) {
  return std::ranges::equal(a, b, [](int64_t x, int64_t y) { return x == y || x == -1 || y == -1; });
}

}  // namespace kiln::triton
