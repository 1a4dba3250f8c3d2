#pragma once

#include <string>

namespace kiln::cuda {

/// The GPU that kernels are written for.
struct Target {
  static constexpr int kOldest = 75;

  int architecture = 0;  ///< Ten times the compute capability.
  int multiprocessors = 0;
  int shared_bytes = 0;  ///< The most that one block may use.
  bool ptx = false;      ///< Leave the last step to the driver, so that a later GPU can run it.

  /// A typical GPU of one architecture, for building without the device.
  static Target of(int architecture);

  bool has_async_copy() const { return architecture >= 80; }
  bool has_tf32() const { return architecture >= 80; }
  bool overlaps_kernels() const { return architecture >= 90; }
  bool has_wgmma() const { return architecture == 90 && !ptx; }
  /// As NVRTC spells it.
  std::string name() const;
};

}  // namespace kiln::cuda
