// The thread pool's loop for work that needs setting up on each thread.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>

namespace kiln {

/// Gives a thread its next item, or nothing once all are taken. Most follow the one before.
using NextItem = std::function<std::optional<int64_t>()>;

/// Shares the items [0, count) among calls of `work`, at most one for each thread and each `grain` items.
/// Each must take items until there are none. In all else it is like parallel_for.
void share_out(int64_t count, int64_t grain, const std::function<void(const NextItem& next)>& work);

}  // namespace kiln
