#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "kiln/abi.hpp"
#include "kiln/operator.hpp"
#include "kiln/precision.hpp"
#include "kiln/tensor.hpp"

namespace kiln {
inline namespace v1 {

enum class DeviceKind : kiln_device_kind {
  Auto = KILN_DEVICE_AUTO,  ///< A GPU if one is ready, otherwise the CPU.
  Cpu = KILN_DEVICE_CPU,
  Cuda = KILN_DEVICE_CUDA,
};

struct Device {
  DeviceKind kind = DeviceKind::Auto;
  int index = 0;  ///< Which GPU.
};

/// The shape of one input. With an empty name, it is the model's input at the same position.
struct InputShape {
  std::string name;
  Shape shape;
};

/// A range of input shapes, and the one to tune for. An input that a list leaves out has no such bound.
struct Profile {
  std::vector<InputShape> min = {};
  std::vector<InputShape> opt = {};
  std::vector<InputShape> max = {};
};

/// A plan keeps the options marked "Kept", and supplies those of them that are left at their defaults.
struct EngineOptions {
  Device device = {};
  Precision precision = Precision::Default;  ///< Kept.
  int threads = 0;                           ///< CPU threads; 0 uses every core.
  /// Kept. 0: cost model alone; 1 (the default): time a few kernels; 2: many.
  std::optional<int> optimization_level = {};
  bool allow_external_links = false;  ///< Lets external data be a link that leaves the model's folder.
  std::vector<InputShape> shapes =
      {};  ///< Kept. The shapes to tune for, in place of profiles; others still run.
  std::filesystem::path cache_dir = {};  ///< Compiled kernels and timings; empty uses the user's cache folder.
  /// Called on the loading thread. To cancel, throw: the load stops, and rethrows that exception.
  std::function<void(std::string_view stage, int done, int total)> progress = {};
  std::vector<Profile> profiles = {};       ///< Kept. Inputs must lie in one, and each opt shape is tuned for.
  size_t workspace_limit = 0;               ///< Kept. The most bytes of activations for one context, or 0.
  std::filesystem::path timing_cache = {};  ///< A file of timings that is read, and then updated.
  std::vector<std::string> targets = {};    ///< Other GPUs to compile for, such as "sm_86", for a plan.
  std::vector<std::string> debug_tensors = {};  ///< Kept. The tensors that a debug listener is given.
  int warmup_runs = 0;                          ///< Kept. Runs at each opt shape before the load returns.
  int max_contexts = 0;                         ///< The most calls that run at once; 0 suits the device.
  std::vector<CustomOperator> custom_operators = {};
  std::optional<Calibration> calibration = {};  ///< Its findings are kept. The default precision is then Int8.
  std::vector<LayerPrecision> layer_precisions =
      {};                                ///< Kept, and added to a plan's. The last that matches wins.
  std::vector<TensorRange> ranges = {};  ///< Kept, and added to a plan's. They replace calibrated ones.
  bool deterministic = false;  ///< Kept. Makes a plan give the same bits for the same input, on every run.
};

}  // namespace v1
}  // namespace kiln
