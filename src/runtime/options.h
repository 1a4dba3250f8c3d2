#pragma once

#include "backend/backend.h"
#include "runtime/signature.h"

namespace kiln {

/// Numbered as kiln_device_kind.
enum class DeviceKind { Auto, Cpu, Cuda };

struct EngineOptions {
  DeviceKind device = DeviceKind::Auto;
  int device_index = 0;
  Precision precision = Precision::Default;
  int threads = 0;  ///< 0 uses every core.
  int optimization_level = 1;
  bool allow_external_links = false;
  std::vector<NamedShape> shapes;  ///< The shapes to tune for.
  std::optional<Path> cache_folder;
  Progress progress;
};

/// Throws InvalidArgument, naming the option that is out of range.
void validate(const EngineOptions& options);

/// The option, else $KILN_CACHE_DIR, else "kiln" in the user's folder for caches.
std::optional<Path> cache_folder_for(const EngineOptions& options);

}  // namespace kiln
