#pragma once

#include "backend/workshop.h"
#include "runtime/device_choice.h"
#include "train/memory_cache.h"

namespace kiln::train {

/// A device that holds tensors. There is one for each, and it lasts until the process ends.
struct Site {
  /// As choose_device().
  static Site& at(DeviceKind kind, int index = 0);
  static std::vector<Site*> in_use();

  Site(ChosenDevice chosen, std::unique_ptr<Workshop> own);

  const DeviceInfo info;
  const std::unique_ptr<Device> device;
  const std::unique_ptr<Workshop> workshop;
  MemoryCache memory;
};

}  // namespace kiln::train
