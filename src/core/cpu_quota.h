#pragma once

#include "core/files.h"

namespace kiln {

/// The CPU time that a container's control group, mounted at `root`, allows, in cores and rounded up.
/// 0 if it sets no limit.
int cores_in_quota(const Path& root = "/sys/fs/cgroup");

}  // namespace kiln
