#pragma once

#include <filesystem>
#include <kiln/engine.hpp>
#include <map>
#include <mutex>
#include <string>
#include <utility>

#include "ports.h"
#include "triton_api.h"

namespace kiln::triton {

/// One version of a model in Triton's repository, with an engine for each device that has an instance.
class Model {
 public:
  /// Loads the model on its first instance's device, and completes and checks its configuration.
  explicit Model(api::Model* handle);

  const Interface& served() const { return served_; }

  /// The device's one engine, which the first call loads.
  Engine engine_on(Device device);

 private:
  std::string title_;
  std::filesystem::path file_;
  EngineOptions options_;
  Interface served_;

  std::mutex mutex_;
  std::map<std::pair<DeviceKind, int>, Engine> engines_;
};

}  // namespace kiln::triton
