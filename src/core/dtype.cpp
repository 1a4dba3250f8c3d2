#include "core/dtype.h"

#include <array>

#include "core/error.h"

namespace kiln {
namespace {

struct Entry {
  DType dtype;
  size_t size;
  std::string_view name;
};

constexpr Entry kEntries[] = {
    {DType::F32, 4, "float32"},
    {DType::F16, 2, "float16"},
    {DType::BF16, 2, "bfloat16"},
    {DType::F64, 8, "float64"},
    {DType::I64, 8, "int64"},
    {DType::I32, 4, "int32"},
    {DType::I16, 2, "int16"},
    {DType::I8, 1, "int8"},
    {DType::U64, 8, "uint64"},
    {DType::U32, 4, "uint32"},
    {DType::U16, 2, "uint16"},
    {DType::U8, 1, "uint8"},
    {DType::Bool, 1, "bool"},
    {DType::F8E4M3, 1, "float8e4m3fn"},
    {DType::F8E4M3Fnuz, 1, "float8e4m3fnuz"},
    {DType::F8E5M2, 1, "float8e5m2"},
    {DType::F8E5M2Fnuz, 1, "float8e5m2fnuz"},
    {DType::U4, 1, "uint4"},
    {DType::I4, 1, "int4"},
    {DType::F4E2M1, 1, "float4e2m1"},
    {DType::F8E8M0, 1, "float8e8m0"},
    {DType::U2, 1, "uint2"},
    {DType::I2, 1, "int2"},
    {DType::Q8, 1, "qint8"},
    {DType::UQ8, 1, "quint8"},
};

constexpr auto kEntriesByNumber = [] {
  std::array<const Entry*, static_cast<size_t>(DType::UQ8) + 1> entries{};
  for (const Entry& entry : kEntries) entries[static_cast<size_t>(entry.dtype)] = &entry;
  return entries;
}();

const Entry& entry_of(DType dtype) {
  const auto number = static_cast<size_t>(dtype);
  if (number < kEntriesByNumber.size() && kEntriesByNumber[number]) return *kEntriesByNumber[number];
  fail(ErrorCode::InvalidArgument, "{} is not the number of an element type", static_cast<int>(dtype));
}

}  // namespace

std::optional<DType> dtype_from_onnx(int64_t number) {
  for (const Entry& entry : kEntries) {
    if (static_cast<int64_t>(entry.dtype) == number && !is_levels(entry.dtype)) return entry.dtype;
  }
  return std::nullopt;
}

size_t size_of(DType dtype) { return entry_of(dtype).size; }

std::string_view name_of(DType dtype) { return entry_of(dtype).name; }

}  // namespace kiln
