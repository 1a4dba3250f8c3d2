#include "runtime/options.h"

#include "core/error.h"
#include "core/os.h"

namespace kiln {
namespace {

void require(bool valid, std::string_view option, std::string_view expected, int given) {
  if (!valid) fail(ErrorCode::InvalidArgument, "the option {} must be {}, but is {}", option, expected, given);
}

}  // namespace

void validate(const EngineOptions& options) {
  require(options.device >= DeviceKind::Auto && options.device <= DeviceKind::Cuda, "device",
          "auto (0), cpu (1) or cuda (2)", static_cast<int>(options.device));
  require(options.precision >= Precision::Default && options.precision <= Precision::Fp16, "precision",
          "default (0), fp32 (1), tf32 (2) or fp16 (3)", static_cast<int>(options.precision));
  require(options.device_index >= 0, "device_index", "0 or more", options.device_index);
  require(options.threads >= 0, "threads", "0 (every core) or more", options.threads);
  require(options.optimization_level >= 0 && options.optimization_level <= 2, "optimization_level", "0, 1 or 2",
          options.optimization_level);
}

std::optional<Path> cache_folder_for(const EngineOptions& options) {
  if (options.cache_folder) return options.cache_folder;
  if (const auto folder = os::environment("KILN_CACHE_DIR")) return path_from_utf8(*folder);
  if (const auto caches = os::cache_folder()) return *caches / "kiln";
  return std::nullopt;
}

}  // namespace kiln
