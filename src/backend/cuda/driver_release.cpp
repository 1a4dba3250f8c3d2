#include "backend/cuda/driver_release.h"

#include <fmt/format.h>

#include <array>

#include "backend/cuda/driver.h"
#include "core/os.h"

namespace kiln::cuda {
namespace {

/// CUDA does not tell the driver's own number. NVML, which is installed with the driver, does.
std::string number_from_nvml() {
  const os::Library nvml = os::load_library(os::kWindows ? "nvml.dll" : "libnvidia-ml.so.1");
  if (nvml.handle == nullptr) return {};
  const auto start = reinterpret_cast<int (*)()>(nvml.symbol("nvmlInit_v2"));
  const auto get = reinterpret_cast<int (*)(char*, unsigned)>(nvml.symbol("nvmlSystemGetDriverVersion"));
  const auto stop = reinterpret_cast<int (*)()>(nvml.symbol("nvmlShutdown"));
  if (start == nullptr || get == nullptr || stop == nullptr || start() != 0) return {};
  std::array<char, 96> text{};
  const bool known = get(text.data(), text.size() - 1) == 0;
  stop();
  return known ? text.data() : "";
}

}  // namespace

std::string driver_release() {
  static const std::string number = number_from_nvml();
  const std::string serves = fmt::format("CUDA {}.{}", driver().version / 1000, driver().version % 1000 / 10);
  return number.empty() ? serves : fmt::format("{} ({})", number, serves);
}

}  // namespace kiln::cuda
