#include "core/cpu_quota.h"

#include <algorithm>
#include <climits>
#include <cstdint>
#include <fstream>

namespace kiln {

int cores_in_quota(const Path& root) {
  int64_t quota = 0, period = 0;
  if (std::ifstream version2(root / "cpu.max"); version2) {
    version2 >> quota >> period;
  } else {
    std::ifstream(root / "cpu" / "cpu.cfs_quota_us") >> quota;
    std::ifstream(root / "cpu" / "cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return 0;
  return static_cast<int>(std::min<int64_t>((quota - 1) / period + 1, INT_MAX));
}

}  // namespace kiln
