#pragma once

#include <span>
#include <string_view>

namespace kiln::cuda {

/// A source file for NVRTC, copied into the library at build time. A zero byte follows each field's text.
struct EmbeddedFile {
  std::string_view name;  ///< The base name, such as "scalar.h".
  std::string_view text;
};

/// Every file in backend/cuda/kernels/, and ops/scalar.h.
std::span<const EmbeddedFile> embedded_files();

}  // namespace kiln::cuda
