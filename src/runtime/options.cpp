#include "runtime/options.h"

#include <algorithm>
#include <cmath>

#include "core/error.h"
#include "core/os.h"

namespace kiln {
namespace {

void require(bool valid, std::string_view option, std::string_view expected, int given) {
  if (!valid) fail(ErrorCode::InvalidArgument, "the option {} must be {}, but is {}", option, expected, given);
}

void validate_overrides(const EngineOptions& options) {
  for (const auto& [layers, precision] : options.layer_precisions) {
    if (precision >= Precision::Fp32 && precision <= Precision::Int8) continue;
    fail(ErrorCode::InvalidArgument,
         "the precision of the layers '{}' must be fp32 (1), tf32 (2), fp16 (3) or int8 (4), but is {}", layers,
         static_cast<int>(precision));
  }
  for (const auto& [tensor, range] : options.ranges) {
    if (std::isfinite(range.low) && std::isfinite(range.high) && range.low <= range.high) continue;
    fail(ErrorCode::InvalidArgument,
         "the range of '{}' must be finite, with its low end first, but is {} to {}", tensor, range.low,
         range.high);
  }
}

}  // namespace

void validate(const EngineOptions& options) {
  require(options.device >= DeviceKind::Auto && options.device <= DeviceKind::Cuda, "device",
          "auto (0), cpu (1) or cuda (2)", static_cast<int>(options.device));
  require(options.precision >= Precision::Default && options.precision <= Precision::Int8, "precision",
          "default (0), fp32 (1), tf32 (2), fp16 (3) or int8 (4)", static_cast<int>(options.precision));
  require(options.device_index >= 0, "device_index", "0 or more", options.device_index);
  require(options.threads >= 0, "threads", "0 (every core) or more", options.threads);
  require(options.level() >= 0 && options.level() <= 2, "optimization_level", "0, 1 or 2", options.level());
  require(options.warmup_runs >= 0 && options.warmup_runs <= 10000, "warmup_runs", "from 0 to 10000",
          options.warmup_runs);
  require(options.max_contexts >= 0 && options.max_contexts <= 1024, "max_contexts", "from 0 to 1024",
          options.max_contexts);
  if (!options.shapes.empty() && !options.profiles.empty()) {
    fail(ErrorCode::InvalidArgument,
         "give either shapes or profiles; a profile's opt shapes are those it is tuned for");
  }
  validate_overrides(options);
  std::ranges::for_each(options.targets, cuda::check_target);
}

std::optional<Path> cache_folder_for(const EngineOptions& options) {
  if (options.cache_folder) return options.cache_folder;
  if (const auto folder = os::environment("KILN_CACHE_DIR")) return path_from_utf8(*folder);
  if (const auto caches = os::cache_folder()) return *caches / "kiln";
  return std::nullopt;
}

}  // namespace kiln
