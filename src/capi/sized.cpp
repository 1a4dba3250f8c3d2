#include "capi/sized.h"

#include <algorithm>
#include <cstring>

namespace kiln::capi {

void check_struct_size(size_t size, StructName name) {
  // A larger size is surely not that of a later release's struct, but one that was never set.
  constexpr size_t kLargestStruct = 4096;
  if (size >= sizeof(size_t) && size <= kLargestStruct && size % alignof(size_t) == 0) return;
  if (name.initializer.empty()) {
    fail(ErrorCode::InvalidArgument, "struct_size is {}; set it to sizeof({})", size, name.type);
  }
  fail(ErrorCode::InvalidArgument, "struct_size is {}; pass sizeof({}) to {}()", size, name.type,
       name.initializer);
}

void read_struct(const void* given, void* known, size_t known_size, StructName name) {
  const size_t size = required(static_cast<const size_t*>(given), name.type);
  check_struct_size(size, name);
  const std::span bytes(static_cast<const char*>(given), size);
  const size_t shared = std::min(size, known_size);
  std::memcpy(known, given, shared);
  for (const char unknown : bytes.subspan(shared)) check_reserved(unknown, name);
}

void check_reserved(int32_t reserved, StructName name) {
  if (reserved == 0) return;
  fail(ErrorCode::InvalidArgument, "the {} sets a field that Kiln {} does not have; use a newer library",
       name.type, KILN_VERSION);
}

void write_struct(void* target, size_t size, const void* known, size_t known_size, StructName name) {
  check_struct_size(size, name);
  std::memset(target, 0, size);
  std::memcpy(target, known, std::min(size, known_size));
  std::memcpy(target, &size, sizeof(size));
}

}  // namespace kiln::capi
