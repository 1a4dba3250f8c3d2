#pragma once

#include "backend/backend.h"
#include "runtime/calibration_record.h"
#include "runtime/signature.h"

namespace kiln {

struct CustomOperator;
struct Source;

/// Numbered as kiln_device_kind.
enum class DeviceKind { Auto, Cpu, Cuda };

/// A range of shapes, and the one to tune for. An input that a list leaves out has no such bound.
struct Profile {
  std::vector<NamedShape> min;
  std::vector<NamedShape> opt;
  std::vector<NamedShape> max;

  bool operator==(const Profile&) const = default;
};

/// stored_options() lists those that a plan keeps.
struct EngineOptions {
  DeviceKind device = DeviceKind::Auto;
  int device_index = 0;
  Precision precision = Precision::Default;
  int threads = 0;  ///< 0 uses every core.
  std::optional<int> optimization_level;
  bool allow_external_links = false;
  std::vector<NamedShape> shapes;  ///< The shapes to tune for, with no bounds.
  std::optional<Path> cache_folder;
  Progress progress;
  std::vector<Profile> profiles;
  size_t workspace_limit = 0;
  std::optional<Path> timing_cache;
  std::vector<std::string> targets;  ///< Other GPUs to compile for, for the sake of a plan.
  std::vector<std::string> debug_tensors;
  int warmup_runs = 0;
  int max_contexts = 0;  ///< 0 suits the device.
  std::vector<std::shared_ptr<const CustomOperator>> custom_operators;
  LayerPrecisions layer_precisions;
  TensorRanges ranges;  ///< For Int8.
  bool deterministic = false;
  CalibrationRecord calibration;
  /// Source::open calls it once, with the options that it was given, to settle the precisions and ranges.
  std::function<void(Source&, const EngineOptions& given)> calibrate;
  /// Makes the CPU store as FP16 whatever a GPU would, to foresee the GPU's results.
  bool imitates_fp16 = false;

  int level() const { return optimization_level.value_or(1); }
};

/// Throws InvalidArgument, naming the option that is out of range.
void validate(const EngineOptions& options);

/// The option, else $KILN_CACHE_DIR, else "kiln" in the user's folder for caches.
std::optional<Path> cache_folder_for(const EngineOptions& options);

}  // namespace kiln
