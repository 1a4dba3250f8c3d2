#pragma once

#if __cplusplus < 202002L && !(defined(_MSVC_LANG) && _MSVC_LANG >= 202002L)
#error "Kiln's C++ headers need C++20. In CMake: target_compile_features(YOUR_TARGET PRIVATE cxx_std_20)"
#endif

#include <stdexcept>
#include <string>

#include "kiln/kiln.h"

namespace kiln {
inline namespace v1 {

enum class ErrorCode : kiln_status {
  InvalidArgument = KILN_ERROR_INVALID_ARGUMENT,  ///< A wrong option, or an input the model cannot take.
  File = KILN_ERROR_FILE,                         ///< A file is missing, unreadable or unwritable.
  InvalidModel = KILN_ERROR_INVALID_MODEL,        ///< The model breaks the ONNX specification.
  Unsupported = KILN_ERROR_UNSUPPORTED,           ///< The model is valid, and Kiln cannot run it.
  Device = KILN_ERROR_DEVICE,                     ///< The GPU, its driver or NVRTC is missing or failed.
  OutOfMemory = KILN_ERROR_OUT_OF_MEMORY,
  Internal = KILN_ERROR_INTERNAL,     ///< A fault in Kiln.
  Cancelled = KILN_ERROR_CANCELLED,   ///< The caller asked to stop.
  QueueFull = KILN_ERROR_QUEUE_FULL,  ///< A queue has no room for another request.
};

/// What every call throws when it fails. The message is UTF-8.
class Error : public std::runtime_error {
 public:
  Error(ErrorCode code, const std::string& message) : std::runtime_error(message), code_(code) {}

  ErrorCode code() const noexcept { return code_; }

 private:
  ErrorCode code_;
};

}  // namespace v1
}  // namespace kiln
