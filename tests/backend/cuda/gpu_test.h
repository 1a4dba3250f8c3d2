#pragma once

#include <gtest/gtest.h>

#include "backend/cuda/compiler.h"
#include "backend/cuda/gpu.h"
#include "core/os.h"

namespace kiln::cuda {

/// Skips, saying why, where there is no GPU.
class GpuTest : public testing::Test {
 protected:
  void SetUp() override {
    if (driver_gap()) GTEST_SKIP() << "no GPU: " << driver_gap().cause;
  }

  /// Kept between runs, which makes a second run under a sanitizer quick.
  static Path cache_folder() { return os::library_folder() / "kernel-cache"; }
};

}  // namespace kiln::cuda
