// Kiln's C++20 API. It is written wholly in headers over the C ABI, so any compiler and standard library can
// use the same binary.
#pragma once

#include <string>
#include <string_view>

#include "kiln/batcher.hpp"
#include "kiln/context.hpp"
#include "kiln/engine.hpp"
#include "kiln/error.hpp"
#include "kiln/kiln.h"
#include "kiln/log.hpp"
#include "kiln/report.hpp"
#include "kiln/tensor.hpp"

namespace kiln {
inline namespace v1 {

/// The loaded library's version, such as "0.1.0".
inline std::string version() {
  kiln_string text{};
  kiln_version(&text);
  return abi::copy(text);
}

/// Reports on the driver, GPUs and NVRTC as JSON, with a remedy for each gap.
inline std::string doctor() {
  kiln_text* json = nullptr;
  abi::check(kiln_doctor(&json));
  return abi::take(json);
}

}  // namespace v1
}  // namespace kiln
