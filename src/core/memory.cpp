#include "core/memory.h"

#include <cstdint>
#include <new>

#include "core/error.h"

namespace kiln {

std::shared_ptr<std::byte> allocate_aligned(size_t bytes) {
  static constexpr std::align_val_t kAlignment{64};
  void* memory = bytes <= PTRDIFF_MAX ? ::operator new(bytes, kAlignment, std::nothrow) : nullptr;
  if (!memory) fail(ErrorCode::OutOfMemory, "cannot allocate {} bytes of host memory", bytes);
  return {static_cast<std::byte*>(memory), [](std::byte* block) { ::operator delete(block, kAlignment); }};
}

}  // namespace kiln
