#pragma once

#include <cstddef>
#include <memory>

namespace kiln {

/// Unset, 64-byte-aligned memory. Throws OutOfMemory, giving the size.
std::shared_ptr<std::byte> allocate_aligned(size_t bytes);

}  // namespace kiln
